//! The demo: a throwaway project and a scripted model.
