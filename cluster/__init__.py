"""The sweep file, the coordinator and its Ray workers."""
