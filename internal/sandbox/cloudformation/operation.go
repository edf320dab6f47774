package cloudformation

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/wire"
)

// operation is one request's work on a stack and those nested in it. Resources change when half
// of the latency has passed; a clean-up or a rollback takes the rest.
type operation struct {
	*Service
	request *wire.Request
	token   string
	// onFailure is ROLLBACK, DO_NOTHING or DELETE.
	onFailure            string
	revertDrift, imports bool
	// spared are the resources that a delete retains or a rollback skips.
	spared []string
	force  bool
	// ended is told whether a deployment succeeded.
	ended func(succeeded bool)
}

func (s *Service) begin(r *wire.Request, st *stack, token string) *operation {
	st.tokens[token] = fingerprint(r)
	return &operation{Service: s, request: r, token: token, onFailure: "ROLLBACK", ended: func(bool) {}}
}

// after runs the next phase once some quarters of the latency have passed.
func (o *operation) after(quarters int, phase func()) {
	o.World.After(o.Latency/4*time.Duration(quarters), phase)
}

// deploy takes a stack to a spec. verb is CREATE, UPDATE or IMPORT.
func (o *operation) deploy(st *stack, next spec, verb string) {
	o.open(st, next, verb)
	o.after(2, func() {
		err := o.passHooks(st, nil, verb)
		if err == nil {
			err = o.apply(st)
		}
		if err != nil {
			o.fail(st, verb, err)
			return
		}
		if verb == "UPDATE" {
			o.setStatus(st, "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", "")
		}
		o.after(2, func() {
			o.commit(st, verb)
			o.ended(true)
		})
	})
}

func (o *operation) open(st *stack, next spec, verb string) {
	if st.status != "" {
		st.updated = o.World.Now()
	}
	st.spec = next
	o.setStatus(st, verb+"_IN_PROGRESS", "User Initiated")
}

// commit deletes what a successful deployment has replaced or dropped.
func (o *operation) commit(st *stack, verb string) {
	reason := ""
	for _, done := range slices.Backward(st.journal) {
		var err error
		switch {
		case done.after == nil:
			delete(st.resources, done.before.logicalID)
			err = o.remove(st, done.before, done.before.declared.DeletionPolicy)
		case done.after.nested != nil && done.after.nested.busy():
			o.commit(done.after.nested, "UPDATE")
		case done.replaced():
			err = o.remove(st, done.before, done.after.declared.UpdateReplacePolicy)
		}
		if err != nil {
			reason = "Update successful. One or more resources could not be deleted."
		}
	}
	st.journal, st.previous, st.importedNames = nil, new(st.spec), st.importing
	o.setStatus(st, verb+"_COMPLETE", reason)
}

func (o *operation) fail(st *stack, verb string, cause error) {
	switch {
	case o.onFailure == "DO_NOTHING":
		o.after(2, func() {
			o.setStatus(st, verb+"_FAILED", cause.Error())
			o.ended(false)
		})
	case verb == "CREATE" && o.onFailure == "DELETE":
		o.tearDown(st, "DELETE", cause.Error()+" Delete requested by user.", 2)
	case verb == "CREATE":
		o.tearDown(st, "ROLLBACK", cause.Error()+" Rollback requested by user.", 2)
	default:
		o.rollBack(st, verb, cause.Error(), 1)
	}
}

// tearDown deletes a stack's resources. verb is DELETE, or ROLLBACK after a failed create.
func (o *operation) tearDown(st *stack, verb, reason string, quarters int) {
	o.setStatus(st, verb+"_IN_PROGRESS", reason)
	o.after(quarters, func() {
		_ = o.empty(st, verb) // The stack's status tells of it.
		o.ended(false)
	})
}

// cancelDelete begins a delete, and then gives the stack its old status back.
func (o *operation) cancelDelete(st *stack, why error) {
	status := st.status
	o.setStatus(st, "DELETE_IN_PROGRESS", "User Initiated")
	o.after(1, func() { o.setStatus(st, status, why.Error()) })
}

func (o *operation) empty(st *stack, verb string) error {
	var stuck []string
	for _, m := range slices.Backward(st.inOrder()) {
		policy := m.declared.DeletionPolicy
		switch {
		case slices.Contains(o.spared, m.logicalID) && st.parent == nil:
			policy = "Retain"
		case policy == "RetainExceptOnCreate" && st.previous == nil:
			policy = "Delete"
		}
		if o.remove(st, m, policy) != nil && !o.force {
			stuck = append(stuck, m.logicalID)
		} else {
			delete(st.resources, m.logicalID)
		}
	}
	st.journal = nil
	if stuck != nil {
		err := failedTo("delete", stuck...)
		o.setStatus(st, verb+"_FAILED", err.Error())
		return err
	}
	st.outputs, st.importedNames = nil, nil
	o.setStatus(st, verb+"_COMPLETE", "")
	return nil
}

// inOrder lists a stack's resources so that each follows those that it depends on.
func (st *stack) inOrder() (list []*member) {
	var ids []string
	if st.template != nil {
		ids, _ = order(st.template) // It was checked when it was read.
	}
	for _, id := range sortedKeys(st.resources) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	for _, id := range ids {
		if m := st.resources[id]; m != nil {
			list = append(list, m)
		}
	}
	return list
}

// rollBack returns a stack to its last stable spec. verb is UPDATE or IMPORT.
func (o *operation) rollBack(st *stack, verb, reason string, quarters int) {
	o.setStatus(st, verb+"_ROLLBACK_IN_PROGRESS", reason)
	o.after(quarters, func() {
		if err := o.undo(st, ""); err != nil {
			o.after(quarters, func() {
				o.setStatus(st, verb+"_ROLLBACK_FAILED", err.Error())
				o.ended(false)
			})
			return
		}
		if verb == "UPDATE" {
			o.setStatus(st, "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", "")
		}
		o.after(quarters, func() {
			o.setStatus(st, verb+"_ROLLBACK_COMPLETE", "")
			o.ended(false)
		})
	})
}

// undo reverses the journal, and leaves in it what could not be reversed. prefix is how
// ResourcesToSkip names the stack.
func (o *operation) undo(st *stack, prefix string) error {
	for _, done := range slices.Backward(st.journal) {
		switch {
		case done.after == nil:
		case done.before == nil:
			delete(st.resources, done.after.logicalID)
			policy := done.after.declared.DeletionPolicy
			if done.imported {
				policy = "Retain"
			} else if policy == "RetainExceptOnCreate" {
				policy = "Delete"
			}
			_ = o.remove(st, done.after, policy) // A failed clean-up is only an event.
		case done.replaced():
			st.resources[done.before.logicalID] = done.before
			_ = o.remove(st, done.after, nil)
		default:
			if err := o.restore(st, done, prefix); err != nil {
				o.mark(st, done.after, "UPDATE_FAILED", handlerMessage(err))
				return failedTo("update", done.after.logicalID)
			}
			st.resources[done.before.logicalID] = done.before
			o.mark(st, done.before, "UPDATE_COMPLETE", "")
		}
		st.journal = st.journal[:len(st.journal)-1]
	}
	if st.previous != nil {
		st.spec = *st.previous
	}
	st.outputs, _ = o.evaluate(st, st.spec, nil).outputs() // They were evaluated once before.
	return nil
}

func (o *operation) restore(st *stack, done step, prefix string) error {
	m := done.before
	if inner := m.nested; inner != nil && (inner.busy() || inner.in("UPDATE_FAILED", rollbackFailed)) {
		o.setStatus(inner, "UPDATE_ROLLBACK_IN_PROGRESS", "Initiated by parent stack")
		if err := o.undo(inner, inner.name+"."); err != nil {
			o.setStatus(inner, rollbackFailed, err.Error())
			return embedded(inner, "updated", err)
		}
		o.setStatus(inner, "UPDATE_ROLLBACK_COMPLETE", "")
	}
	if done.live == nil || slices.Contains(o.spared, prefix+m.logicalID) {
		return nil
	}
	_, err := o.Resources.Update(o.request.Principal, st.target(m.declared.Type), m.physicalID, withoutSameSecret(done.after, done.live))
	return err
}

// remove deletes a resource, unless its policy keeps it.
func (o *operation) remove(st *stack, m *member, policy any) (err error) {
	if strings.HasPrefix(text(policy), "Retain") && m.physicalID != "" {
		o.mark(st, m, "DELETE_SKIPPED", "")
		return nil
	}
	o.mark(st, m, "DELETE_IN_PROGRESS", "")
	switch {
	case m.nested != nil && m.nested.status != deleted:
		o.setStatus(m.nested, "DELETE_IN_PROGRESS", "User Initiated")
		if err = o.empty(m.nested, "DELETE"); err != nil {
			err = embedded(m.nested, "deleted", err)
		}
	case m.physicalID != "" && o.kind(m.declared.Type) != nil:
		err = o.Resources.Delete(o.request.Principal, st.target(m.declared.Type), m.physicalID)
	}
	if failure, ok := errors.AsType[*cloudcontrol.HandlerError](err); err != nil && (!ok || failure.Code != "NotFound") {
		o.mark(st, m, deleteFailed, handlerMessage(err))
		return err
	}
	o.mark(st, m, deleted, "")
	return nil
}

// reason is an error whose text is AWS's own sentence.
type reason string

func (r reason) Error() string { return string(r) }

func failedTo(verb string, ids ...string) error {
	return reason(fmt.Sprintf("The following resource(s) failed to %s: [%s].", verb, strings.Join(ids, ", ")))
}

func embedded(inner *stack, done string, cause error) error {
	return reason(fmt.Sprintf("Embedded stack %s was not successfully %s: %v", inner.id, done, cause))
}

func handlerMessage(err error) string {
	if failure, ok := errors.AsType[*cloudcontrol.HandlerError](err); ok {
		return fmt.Sprintf("Resource handler returned message: %q (HandlerErrorCode: %s)", failure.Message, failure.Code)
	}
	return wire.AsError(err).Message
}
