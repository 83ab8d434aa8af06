"""Turns detections and patch responses into tracks."""
