"""rocprof, rocprofv3 and rocmProfileData."""
