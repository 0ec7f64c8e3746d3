//! What surrounds the features' panels, and belongs to no feature.

pub mod column;
mod hints;
pub mod menu;
pub mod question;
pub mod status;
pub mod toasts;
pub mod tour;
