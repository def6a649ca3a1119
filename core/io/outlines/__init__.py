"""Reading the outlines that other programs made: masks, GeoJSON and ImageJ's selections."""
