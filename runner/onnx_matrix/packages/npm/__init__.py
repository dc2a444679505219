"""npm as a package source, and the Node.js that runs what comes from it."""
