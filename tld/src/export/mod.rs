//! Events and calls as text, and in the formats of other viewers.
