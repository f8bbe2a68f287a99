"""What `import hyperbench` offers."""
