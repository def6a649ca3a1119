"""Controls, dialogs and canvases that know nothing of a project."""
