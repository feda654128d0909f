"""Starting Ray, or joining it, without contacting anything outside the cluster."""
