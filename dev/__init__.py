"""Tools for working on the project: throwaway servers, the demo and the benchmark."""
