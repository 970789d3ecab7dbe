"""Contracts turned into casts, checks and quarantine. Frames in, frames and checks out."""
