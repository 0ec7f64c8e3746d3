//! The models that pi can use, which are those that it has a key for.

use serde::Deserialize;

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Catalog {
    pub current_model: Option<String>,
    pub models: Vec<KnownModel>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct KnownModel {
    /// It is written as `provider/id`.
    pub name: String,
    /// pi counts a cost for its answers.
    pub is_priced: bool,
    /// How many tokens its context holds, if pi knows that.
    pub window: Option<u32>,
}

#[derive(Debug, thiserror::Error)]
pub enum ModelNameError {
    #[error("pi has no model {0}, or no key for it. pi --list-models shows those that it can use")]
    Unknown(String),
    #[error("Several providers have the model {name}. Name one, as in {example}")]
    Ambiguous { name: String, example: String },
}

impl Catalog {
    /// `name` is either `provider/id`, or an id that only one provider has.
    pub fn find(&self, name: &str) -> Result<&KnownModel, ModelNameError> {
        if let Some(exact) = self.models.iter().find(|model| model.name == name) {
            return Ok(exact);
        }
        let mut with_id =
            self.models.iter().filter(|model| model.name.split_once('/').is_some_and(|(_, id)| id == name));
        match (with_id.next(), with_id.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), _) => Err(ModelNameError::Ambiguous { name: name.to_owned(), example: first.name.clone() }),
            (None, _) => Err(ModelNameError::Unknown(name.to_owned())),
        }
    }

    /// `None` stands for pi's current model.
    pub fn chosen(&self, name: Option<&str>) -> Option<&KnownModel> {
        self.find(name.or(self.current_model.as_deref())?).ok()
    }

    /// Returns the model's full name if it has no price.
    pub fn unpriced(&self, name: Option<&str>) -> Option<&str> {
        self.chosen(name).filter(|model| !model.is_priced).map(|model| model.name.as_str())
    }
}
