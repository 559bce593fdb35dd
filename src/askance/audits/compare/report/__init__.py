"""The findings, charts and page of a comparison of generators."""
