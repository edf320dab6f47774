package cloudformation

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"konverge/internal/sandbox/cloudcontrol"
)

// step is one resource's part in a deployment. before is nil for a new one, and after for one
// that is to be deleted in the clean-up.
type step struct {
	before, after *member
	// live is the resource as it was just before an update in place.
	live     cloudcontrol.Model
	imported bool
}

func (s step) replaced() bool {
	return s.before != nil && s.after != nil && s.before.physicalID != s.after.physicalID
}

// apply creates and updates a stack's resources to match its spec, and stops at the first failure.
func (o *operation) apply(st *stack) error {
	e := o.evaluate(st, st.spec, nil)
	ids, err := e.wanted()
	if err != nil {
		return err
	}
	for _, id := range ids {
		old, verb := st.resources[id], "UPDATE"
		if old == nil || old.physicalID == "" {
			old, verb = nil, "CREATE"
		}
		m, err := e.member(id)
		if err == nil && (old == nil || len(changedProperties(old.properties, m.properties)) > 0) {
			err = o.passHooks(st, m, verb)
		}
		switch {
		case err != nil:
		case old == nil:
			err = o.add(st, m)
		default:
			err = o.modify(st, old, m)
		}
		if err != nil {
			o.mark(st, m, verb+"_FAILED", handlerMessage(err))
			return failedTo(strings.ToLower(verb), id)
		}
	}
	for _, m := range st.inOrder() {
		if slices.Contains(ids, m.logicalID) {
			continue
		}
		if err := st.permits("Update:Delete", m); err != nil {
			o.mark(st, m, "UPDATE_FAILED", err.Error())
			return failedTo("update", m.logicalID)
		}
		st.journal = append(st.journal, step{before: m})
	}
	outputs, err := e.outputs()
	if err = cmp.Or(err, o.checkExports(st, outputs)); err != nil {
		return err
	}
	st.outputs, st.importing = outputs, e.imported
	return nil
}

func (o *operation) add(st *stack, m *member) error {
	done := step{after: m}
	if o.imports {
		m.physicalID, done.imported = o.existing(st, m)
	}
	st.resources[m.logicalID], st.journal = m, append(st.journal, done)
	if done.imported {
		o.mark(st, m, "IMPORT_COMPLETE", "")
		return nil
	}
	return o.make(st, m, "CREATE")
}

// make creates the physical resource of a member.
func (o *operation) make(st *stack, m *member, verb string) error {
	o.mark(st, m, verb+"_IN_PROGRESS", "")
	generated := st.name + "-" + m.logicalID + "-" + o.World.Upper(12)
	switch {
	case m.declared.Type == stackType:
		inner, err := o.nestedSpec(o.request, st, st.spec, m.properties)
		if err != nil {
			return err
		}
		m.nested = o.draft(location{st.account, st.region, generated})
		m.nested.parent, m.physicalID = st, m.nested.id
		o.register(m.nested)
		o.open(m.nested, inner, "CREATE")
		if err := o.apply(m.nested); err != nil {
			o.setStatus(m.nested, "CREATE_FAILED", err.Error())
			return embedded(m.nested, "created", err)
		}
		o.commit(m.nested, "CREATE")
	case o.kind(m.declared.Type) == nil:
		m.physicalID = generated
	default:
		made, err := o.Resources.Create(o.request.Principal, st.target(m.declared.Type), m.properties)
		if failure, ok := errors.AsType[*cloudcontrol.HandlerError](err); ok {
			m.physicalID = failure.Identifier
		}
		if err != nil {
			return err
		}
		m.physicalID = made.Identifier
	}
	o.mark(st, m, verb+"_COMPLETE", "")
	return nil
}

func (o *operation) modify(st *stack, old, m *member) error {
	changed := changedProperties(old.properties, m.properties)
	live, exists := o.Resources.Get(st.target(old.declared.Type), old.physicalID)
	stored := o.kind(m.declared.Type) != nil
	if o.revertDrift && exists {
		changed = append(changed, revertible(o.kind(m.declared.Type), old.properties, live.Properties)...)
	}
	recreate := o.revertDrift && stored && !exists
	done, action := step{before: old, after: m}, "Update:Modify"
	m.physicalID, m.nested, m.status, m.changed = old.physicalID, old.nested, old.status, old.changed
	if o.replaces(old, m) {
		action = "Update:Replace"
	}
	if len(changed) > 0 {
		if err := st.permits(action, m); err != nil {
			return err
		}
	}
	if action == "Update:Replace" && o.onFailure == "DO_NOTHING" {
		return reason("Replacement type updates not supported on stack with disable-rollback.")
	}
	if len(changed) > 0 && action == "Update:Modify" && exists {
		done.live = live.Properties
	}
	if recreate {
		return o.add(st, m)
	}
	st.resources[m.logicalID], st.journal = m, append(st.journal, done)
	switch {
	case m.nested != nil:
		return o.modifyNested(st, m)
	case action == "Update:Replace":
		m.physicalID = ""
		return o.make(st, m, "UPDATE")
	case len(changed) == 0 && m.status != "UPDATE_FAILED":
		return nil
	}
	o.mark(st, m, "UPDATE_IN_PROGRESS", "")
	if stored {
		// A handler is given both templates' properties, and leaves alone those that agree.
		desired := maps.Clone(live.Properties)
		for _, name := range changed {
			if delete(desired, name); m.properties[name] != nil && exists {
				desired[name] = m.properties[name]
			}
		}
		if _, err := o.Resources.Update(o.request.Principal, st.target(m.declared.Type), m.physicalID, withoutSameSecret(old, desired)); err != nil {
			m.properties = old.properties
			return err
		}
	}
	o.mark(st, m, "UPDATE_COMPLETE", "")
	return nil
}

// withoutSameSecret takes a secret's value out of a desired state if the last template gave the same.
// The handler sees both templates, and makes a new version only if they differ.
func withoutSameSecret(last *member, desired cloudcontrol.Model) cloudcontrol.Model {
	desired = maps.Clone(desired)
	for _, name := range []string{"SecretString", "GenerateSecretString"} {
		if last.declared.Type == "AWS::SecretsManager::Secret" && same(last.properties[name], desired[name]) {
			delete(desired, name)
		}
	}
	return desired
}

func (o *operation) modifyNested(st *stack, m *member) error {
	inner, err := o.nestedSpec(o.request, st, st.spec, m.properties)
	if err != nil {
		return err
	}
	o.mark(st, m, "UPDATE_IN_PROGRESS", "")
	o.open(m.nested, inner, "UPDATE")
	if err := o.apply(m.nested); err != nil {
		o.setStatus(m.nested, "UPDATE_FAILED", err.Error())
		return embedded(m.nested, "updated", err)
	}
	o.setStatus(m.nested, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "")
	o.mark(st, m, "UPDATE_COMPLETE", "")
	return nil
}
