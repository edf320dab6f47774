package resource

import (
	"slices"
	"time"
)

// Record is all that konverge knows of one resource. Its JSON is the stored
// format, so a field may be added but not renamed.
type Record struct {
	Key        Key       `json:"key"`
	Generation int64     `json:"generation"`
	CreatedAt  time.Time `json:"createdAt"`

	// Desired is the declaration in force, or the last one once Deletion is set.
	Desired Declaration `json:"desired"`
	// Rivals are other files' declarations, in order of arrival.
	Rivals []Declaration `json:"rivals,omitempty"`
	// Parting is the last of them to have gone.
	Parting  Parting   `json:"parting,omitzero"`
	Deletion *Deletion `json:"deletion,omitempty"`
	Removed  Removed   `json:"removed,omitzero"`
	// Guard is the strictest protection declared since the last approval.
	Guard Guard `json:"guard,omitzero"`
	// Takeover marks a declaration that came into force after long differing
	// from the one before it. It needs approval.
	Takeover bool `json:"takeover,omitempty"`
	// Hold delays a change of which only half may have arrived.
	Hold Hold `json:"hold,omitzero"`
	// PausedBy is who ran `konverge pause`.
	PausedBy string `json:"pausedBy,omitempty"`
	// PauseAskedAt is when the last pause or resume was asked for.
	PauseAskedAt time.Time `json:"pauseAskedAt,omitzero"`

	// Target and TypeName cannot change while the record is Pinned.
	Target   Target `json:"target,omitzero"`
	TypeName string `json:"typeName,omitempty"`
	// Object is what the record owns in AWS.
	Object *Object `json:"object,omitempty"`
	// Retired are replaced objects that are still owned, oldest first.
	Retired []Object `json:"retired,omitempty"`
	// AdoptedAs is the identifier, as the manifest gave it, whose adoption is done.
	AdoptedAs string `json:"adoptedAs,omitempty"`
	// EverOwned is set once the record has had an object, after which renamed-from is spent.
	EverOwned bool `json:"everOwned,omitempty"`
	// Wants is the AWS object that a generation names.
	Wants   Naming   `json:"wants,omitzero"`
	Applied *Applied `json:"applied,omitempty"`
	// Attempted is the model of a write that failed, perhaps part-way.
	Attempted Fields `json:"attempted,omitempty"`
	// SecretPaths are the model paths that a secret ever fed.
	SecretPaths [][]string `json:"secretPaths,omitempty"`
	// Memo is the driver's own note on the object.
	Memo string `json:"memo,omitempty"`
	// Links are the records whose changes wake this one and whose deletion waits for it.
	Links []Key `json:"links,omitempty"`

	Operation *Operation `json:"operation,omitempty"`
	Written   *Written   `json:"written,omitempty"`
	// Wrote is what was done since the record was last Ready.
	Wrote   Verb     `json:"wrote,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	// Remedy is what `konverge retry` allowed the next operation to do.
	Remedy   Remedy    `json:"remedy,omitzero"`
	Approval *Approval `json:"approval,omitempty"`

	State  State  `json:"state"`
	Drift  *Drift `json:"drift,omitempty"`
	Status Status `json:"status,omitzero"`

	// Due is when the record next needs a step; zero when it is settled.
	Due time.Time `json:"due,omitzero"`
	// CheckOwed makes the next step read AWS even if the record is Ready.
	CheckOwed bool `json:"checkOwed,omitempty"`
	// Errors counts the steps in a row that ended in an error.
	Errors int `json:"errors,omitempty"`
	// Watch is the name of the execution that polls for the record.
	Watch string `json:"watch,omitempty"`
	// Ticket names the message of the background queue that is to take the next step. Until Due, no other there does.
	Ticket string `json:"ticket,omitempty"`

	Outbox  Outbox         `json:"outbox,omitzero"`
	History []HistoryEntry `json:"history,omitempty"`
	// Requests are the requests acted on that have not yet expired, by id.
	Requests map[string]time.Time `json:"requests,omitempty"`
}

// Declaration is one document of one file.
type Declaration struct {
	File string `json:"file"`
	// Digest covers what moves the generation: spec, policy and template.
	Digest      string            `json:"digest"`
	TypeName    string            `json:"typeName,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Policy has the kind's defaults filled in.
	Policy    Policy    `json:"policy,omitzero"`
	Spec      Fields    `json:"spec,omitempty"`
	Positions Positions `json:"positions,omitempty"`
	Template  *Template `json:"template,omitempty"`
	// DefaultProvider marks an AWSProvider with "default: true", valid or not.
	DefaultProvider bool `json:"defaultProvider,omitempty"`
	// DiffersSince is when a rival began to differ from the declaration in force.
	DiffersSince time.Time `json:"differsSince,omitzero"`
}

// Confined reports whether the file is under namespaces/<ns>/.
func (d Declaration) Confined() bool {
	_, confined := Confinement(d.File)
	return confined
}

// Template is the object of the manifest bucket that a templatePath names.
type Template struct {
	Key       string `json:"key,omitempty"`
	VersionID string `json:"versionId,omitempty"`
	SHA256    string `json:"sha256,omitempty"`
	// Missing is set while no such object exists, and Problem when the path
	// or the object cannot be used.
	Missing bool   `json:"missing,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Partial is set while this version and the manifest are halves of different applies. It is in no digest.
	Partial bool `json:"partial,omitempty"`
	// Body is set in a plan, for a template that has not been uploaded.
	Body []byte `json:"-"`
}

// Parting is what a file that did not govern a record said about deleting it. Files are read in any
// order, so this may turn out to have been the last to declare it.
type Parting struct {
	// At is when the bucket stopped declaring it in that file.
	At      time.Time `json:"at"`
	Guard   Guard     `json:"guard,omitzero"`
	Abandon bool      `json:"abandon,omitempty"`
}

// Deletion is the state of a record that no file declares.
type Deletion struct {
	Since time.Time `json:"since"`
	// Left is when the bucket stopped declaring it in the file that governed, however late that was read.
	Left time.Time `json:"left,omitzero"`
	// Mass is set once the mass-deletion hold has caught the record.
	Mass bool `json:"mass,omitempty"`
	// Started is set once a delete has been tried, and Done once it has succeeded.
	Started bool `json:"started,omitempty"`
	Done    bool `json:"done,omitempty"`
}

// DeletionWindow is how long a started deletion counts towards the mass-deletion hold.
const DeletionWindow = time.Hour

// Removed counts the deletions that a record has started lately.
type Removed struct {
	Count int       `json:"count"`
	At    time.Time `json:"at"`
}

// Add counts more deletions, and forgets those outside the window.
func (r *Removed) Add(count int, now time.Time) {
	if now.Sub(r.At) > DeletionWindow {
		r.Count = 0
	}
	r.Count, r.At = r.Count+count, now
}

// AwaitsDeletion reports whether something in AWS is to be deleted but is still untouched.
func (r *Record) AwaitsDeletion() bool {
	return r.Deletion != nil && !r.Deletion.Started && r.Object != nil && r.Desired.Policy.Deletion != DeletionAbandon
}

// Target is where a resource lives.
type Target struct {
	Provider  string `json:"name,omitempty"`
	AccountID string `json:"accountId"`
	Region    string `json:"region"`
}

// Object is one resource in AWS.
type Object struct {
	Identifier string   `json:"identifier"`
	Names      []string `json:"names,omitempty"`
	Adopted    bool     `json:"adopted,omitempty"`
	// Lapsed is set once an object whose identifier is its name was found deleted.
	// Whatever has that name later is somebody else's.
	Lapsed bool `json:"lapsed,omitempty"`
}

// Naming is how one generation's spec names its object, as far as it does.
type Naming struct {
	Generation int64    `json:"generation"`
	Identifier string   `json:"identifier,omitempty"`
	Names      []string `json:"names,omitempty"`
	// Source is the Applied's. When it changes, so does the generation.
	Source string `json:"source,omitempty"`
}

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
	Source  string               `json:"source,omitempty"`
	Inputs  []Input              `json:"inputs,omitempty"`
	Uses    []Key                `json:"uses,omitempty"`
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

// Status is the part of the reported status that is not derived from the rest
// of the record.
type Status struct {
	// Fields are the driver's: read-only properties, stack outputs.
	Fields             Fields    `json:"fields,omitempty"`
	ObservedGeneration int64     `json:"observedGeneration,omitempty"`
	LastSyncTime       time.Time `json:"lastSyncTime,omitzero"`
	Operation          Verb      `json:"operation,omitempty"`
	OperationStatus    string    `json:"operationStatus,omitempty"`
	RequestToken       string    `json:"requestToken,omitempty"`
	// Attempt counts the failed operations since the last success.
	Attempt int `json:"attempt,omitempty"`
}

// Exists reports whether the key was ever declared and is not yet gone.
func (r *Record) Exists() bool { return r.Generation > 0 && !r.Gone() }

// Gone reports whether the record is kept only for its history.
func (r *Record) Gone() bool { return r.State.Reason.Phase() == PhaseGone }

// Declared reports whether a file declares the resource.
func (r *Record) Declared() bool { return r.Exists() && r.Deletion == nil }

// Pinned reports whether the record has, or may have, something in its Target.
func (r *Record) Pinned() bool {
	return r.Object != nil || len(r.Retired) > 0 || r.Operation != nil || r.Failure.OutcomeUnknown()
}

// Pending reports whether the declaration has yet to reach an object of its own.
func (r *Record) Pending() bool {
	return r.Declared() && !r.Key.Global() && (r.Object == nil || r.Applied == nil || r.Applied.Generation != r.Generation)
}

// Admits reports whether a resource of a namespace may refer to this one.
func (r *Record) Admits(namespace string) bool {
	shared := r.Desired.Policy.ShareWith
	return r.Key.Global() || r.Key.Namespace == namespace || slices.Contains(shared, namespace) || slices.Contains(shared, "*")
}

// Objects are all that the record owns, oldest first.
func (r *Record) Objects() []Object {
	objects := slices.Clone(r.Retired)
	if r.Object != nil {
		objects = append(objects, *r.Object)
	}
	return objects
}

// Release gives up the object, and what was known of it.
func (r *Record) Release() {
	r.Object, r.Applied, r.Attempted, r.Written, r.Memo, r.Status.Fields = nil, nil, nil, nil, "", nil
}

// Bury leaves only the history, the outbox and the generation, which a later
// declaration continues.
func (r *Record) Bury(reason Reason, message string, now time.Time) {
	*r = Record{
		Key: r.Key, Generation: r.Generation, CreatedAt: r.CreatedAt, State: r.State,
		Outbox: r.Outbox, History: r.History, Requests: r.Requests, Links: r.Links, Removed: r.Removed,
	}
	r.SetState(reason, message, now)
}
