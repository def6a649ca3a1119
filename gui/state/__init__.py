"""What the window holds: the document, the selection and the loaded images. No widget is here."""
