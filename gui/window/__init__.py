"""The main window, its menus and its project's file."""
