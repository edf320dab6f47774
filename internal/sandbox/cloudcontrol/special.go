package cloudcontrol

import (
	"cmp"
	"strings"

	"konverge/internal/sandbox/iam"
	"konverge/internal/sandbox/wire"
)

// What follows lets another service stand behind a type, as it does in AWS.

// Manner is how a type's handlers depart from the rule.
type Manner struct {
	Upserts bool // a create overwrites what exists
	Stays   bool // a delete succeeds, and the resource can still be read
}

// SetManner gives a type its manner.
func (s *Store) SetManner(typeName string, manner Manner) { s.manners[typeName] = manner }

// Caller is the request on whose behalf a Quirk is running.
func (s *Store) Caller(at Target, operation string) *wire.Request {
	return &wire.Request{Operation: operation, Account: at.Account, Region: at.Region, Principal: cmp.Or(s.asker, &iam.Principal{Account: at.Account})}
}

// Amend changes a resource as its own service does, which is no entry of the history.
func (s *Store) Amend(at Target, id string, edit func(Model)) {
	if r := s.find(at, id); r != nil {
		edit(r.Properties)
	}
}

// Drop removes a resource as its own service does.
func (s *Store) Drop(at Target, id string) {
	if r := s.find(at, id); r != nil {
		s.commit(Delete, r, nil, true)
		s.history = s.history[:len(s.history)-1]
	}
}

// Namesake is the identifier of the resource that a create of the model would collide with, or "".
func (s *Store) Namesake(at Target, m Model) string {
	t, err := s.Type(at.TypeName)
	if err != nil {
		return ""
	}
	if r := s.find(at, identifier(t.doc.PrimaryIdentifier, m)); r != nil {
		return r.Identifier
	}
	for _, key := range t.uniqueKeys(m) {
		if owner := s.unique[address{at, key}]; owner != "" {
			return owner
		}
	}
	return ""
}

// Register makes a private type known, in every account and region, or gives it a new schema.
func (s *Store) Register(name string, schema []byte) error {
	t, err := parseType(name, schema)
	if err == nil {
		s.types[name] = t
	}
	return err
}

// HookResult is a hook's objection to a change.
type HookResult struct {
	Name, Message string
	Blocks        bool // its failure mode is FAIL
}

// Hooks are asked before each request of the Cloud Control API takes effect.
type Hooks func(at Target, operation string, model Model) []HookResult

// HookFailure names the hooks that block, in AWS's words, or is "".
func HookFailure(results []HookResult) string {
	var names []string
	for _, result := range results {
		if result.Blocks {
			names = append(names, result.Name)
		}
	}
	if names == nil {
		return ""
	}
	return "The following hook(s) failed: [" + strings.Join(names, ", ") + "]"
}

func (r HookResult) event() wire.Object {
	mode := "WARN"
	if r.Blocks {
		mode = "FAIL"
	}
	return wire.Object{"HookTypeName": r.Name, "HookStatus": "HOOK_COMPLETE_FAILED", "HookStatusMessage": r.Message, "FailureMode": mode, "InvocationPoint": "PRE_PROVISION"}
}
