package resource

import "slices"

// Applied is a spec made ready for AWS. Secrets are in it as placeholders.
type Applied struct {
	Generation int64 `json:"generation"`
	// Digest covers all that is sent to AWS.
	Digest string `json:"digest"`
	Model  Fields `json:"model,omitempty"`
	// Options are the driver's: what goes with each call but is no part of the model.
	Options map[string]string `json:"options,omitempty"`
	// Spec is the spec with its references resolved, if it has any.
	Spec Fields `json:"spec,omitempty"`
	// Ignored are the paths of ignore-fields.
	Ignored []string `json:"ignored,omitempty"`
	// Source fingerprints content that the spec names by URL.
	Source string  `json:"source,omitempty"`
	Inputs []Input `json:"inputs,omitempty"`
	Uses   []Key   `json:"uses,omitempty"`
	// Parents are the links to the objects in whose lists this one shows. They hold no deletion.
	Parents []Key                `json:"parents,omitempty"`
	Secrets map[string]SecretPin `json:"secrets,omitempty"`
}

// Input is a value taken from another resource.
type Input struct {
	Target Key      `json:"target"`
	Path   []string `json:"path"`
	Digest string   `json:"digest"`
}

// SecretPin is enough to read the very same secret value again.
type SecretPin struct {
	// Parameter is set for Parameter Store, unset for Secrets Manager.
	Parameter bool   `json:"parameter,omitempty"`
	Name      string `json:"name"`
	JSONKey   string `json:"jsonKey,omitempty"`
	Version   string `json:"version"`
	// Stamp tells a parameter from one made again, whose versions restart at 1.
	Stamp string `json:"stamp,omitempty"`
}

// InputsCurrent reports whether a target still gives every value that was taken from it.
func (a *Applied) InputsCurrent(target *Record) bool {
	return !slices.ContainsFunc(a.Inputs, func(in Input) bool { return in.Target == target.Key && !in.Current(target) })
}
