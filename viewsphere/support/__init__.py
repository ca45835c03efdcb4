"""Plumbing that every part uses: errors, files, settings, seeds, progress and worker processes."""
