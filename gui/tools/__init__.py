"""What the mouse does on a canvas. The tools here behave alike in both tabs."""
