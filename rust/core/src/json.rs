//! Options arrive as JSON.

use crate::error::{Result, invalid};

/// Parses JSON that the user never saw, so an error names the option and not a line and column.
pub fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
        let message = error.to_string();
        invalid!("{}", message.split(" at line ").next().unwrap_or(&message).replace("variant", "value"))
    })
}
