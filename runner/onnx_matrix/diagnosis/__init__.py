"""Searches over the one primitive: releases, platforms, optimizers, nodes; and release qualification."""
