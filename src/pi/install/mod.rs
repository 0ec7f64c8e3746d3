//! Finds a usable pi and Node, or installs private ones.
