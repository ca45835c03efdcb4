"""Real pictures: folders of them, their boxes and angles, and videos."""
