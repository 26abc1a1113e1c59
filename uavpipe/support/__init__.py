"""Plumbing that every stage may use: files, progress, processes and pages."""
