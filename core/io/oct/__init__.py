"""Reading OCT scans."""
