package resource

// AWS often stores a value in another form than it was given. A record learns those forms from the
// read that follows its own write, and measures drift from them. It keeps digests and no values, so
// that nothing here can be a secret or grow with the model.

// Baseline is how an object's reads are known to differ from its spec without having drifted.
type Baseline struct {
	Forms []Form `json:"forms,omitempty"`
	// Kept are the fields that a write removed and that AWS still has.
	Kept []FieldValue `json:"kept,omitempty"`
}

// Form is one way in which AWS stores one field.
type Form struct {
	Kind FormKind `json:"kind"`
	// Path is the field's, joined by dots and with "*" for a list's index.
	Path string `json:"path"`
	// Wanted and Found are digests, where the kind has them.
	Wanted string `json:"wanted,omitempty"`
	Found  string `json:"found,omitempty"`
}

// FormKind is what AWS does to a field.
type FormKind string

// The kinds of form.
const (
	// Reordered is a list that AWS gives back in an order of its own.
	Reordered FormKind = "reordered"
	// Rewritten is a value, Wanted, that reads as Found.
	Rewritten FormKind = "rewritten"
	// Extended is an item, Found, that AWS adds to a list.
	Extended FormKind = "extended"
)

// FieldValue is a field of the model, and the digest of its value.
type FieldValue struct {
	Path   []string `json:"path"`
	Digest string   `json:"digest"`
}

// Before is what an update set out to change. If a read still shows it, the update has not worked.
type Before struct {
	// Properties are the top-level ones that it writes.
	Properties []string `json:"properties,omitempty"`
	// Values are digests of a path and a value. TooMany stands for them if they would not fit in a record.
	Values  []string `json:"values,omitempty"`
	TooMany bool     `json:"tooMany,omitempty"`
	// Removed are the fields that it takes away.
	Removed []FieldValue `json:"removed,omitempty"`
}
