"""Reading 2D pictures: sections, slides and photographs."""
