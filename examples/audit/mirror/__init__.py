"""An example of an audit: does a judge give the same answer about a photograph and its mirror image?"""
