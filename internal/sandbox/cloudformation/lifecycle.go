package cloudformation

import (
	"cmp"
	"slices"
	"strings"

	"konverge/internal/sandbox/wire"
)

type stackRef struct {
	ID string `xml:"StackId"`
}

// failureMode merges the two ways to say what a failure leads to.
func failureMode(mode string, disableRollback *bool) (string, error) {
	switch {
	case mode != "" && disableRollback != nil:
		return "", wire.Invalid("You cannot specify both DisableRollback and a failure action.")
	case disableRollback != nil && *disableRollback:
		return "DO_NOTHING", nil
	case !slices.Contains([]string{"", "ROLLBACK", "DO_NOTHING", "DELETE"}, mode):
		return "", wire.Invalid("Value '%s' failed to satisfy constraint: Member must satisfy enum value set: [DO_NOTHING, ROLLBACK, DELETE]", mode)
	}
	return cmp.Or(mode, "ROLLBACK"), nil
}

func (st *stack) checkFailureMode(mode string) error {
	if st.halted() && mode != "DO_NOTHING" {
		return wire.Invalid("This stack is currently in a non-terminal [%s] state. To update the stack from this state, please use the disable-rollback parameter with update-stack API. To rollback to the last known good state, use the rollback-stack API", st.status)
	}
	return nil
}

type createInput struct {
	ClientRequestToken, OnFailure, StackPolicyBody string
	DisableRollback                                *bool
	EnableTerminationProtection                    bool
}

func (s *Service) createStack(r *wire.Request, given *specInput, in *createInput) (stackRef, error) {
	st, err := s.lookup(r, given.StackName)
	if err != nil {
		return stackRef{}, err
	}
	if again, err := s.replayed(r, st, in.ClientRequestToken); err != nil {
		return stackRef{}, err
	} else if again {
		return stackRef{st.id}, nil
	}
	st, err = s.newStack(r, given.StackName)
	next, specErr := s.readStackSpec(r, given, spec{})
	mode, modeErr := failureMode(in.OnFailure, in.DisableRollback)
	if err = cmp.Or(err, specErr, modeErr); err == nil && in.StackPolicyBody != "" {
		_, err = parsePolicy(in.StackPolicyBody)
	}
	if err != nil {
		return stackRef{}, err
	}
	s.register(st)
	st.protected, st.policy = in.EnableTerminationProtection, in.StackPolicyBody
	o := s.begin(r, st, in.ClientRequestToken)
	o.onFailure = mode
	o.deploy(st, next, "CREATE")
	return stackRef{st.id}, nil
}

type updateInput struct {
	ClientRequestToken string
	DisableRollback    *bool
}

func (s *Service) updateStack(r *wire.Request, given *specInput, in *updateInput) (stackRef, error) {
	st, err := s.find(r, given.StackName)
	if err != nil {
		return stackRef{}, err
	}
	if again, err := s.replayed(r, st, in.ClientRequestToken); again || err != nil {
		return stackRef{st.id}, err
	}
	next, specErr := s.readStackSpec(r, given, st.spec)
	mode, modeErr := failureMode("", in.DisableRollback)
	if err := cmp.Or(s.checkUpdatable(st), specErr, modeErr, st.checkFailureMode(mode)); err != nil {
		return stackRef{}, err
	}
	trial := &changeSet{stack: st, spec: next, nested: true}
	if err := s.compare(r, trial); err != nil {
		return stackRef{}, wire.Invalid("%s", wire.AsError(err).Message)
	}
	if trial.empty() {
		return stackRef{}, wire.Invalid(noUpdates)
	}
	for _, cs := range st.changeSets {
		cs.execution = "OBSOLETE"
	}
	st.executed = nil
	o := s.begin(r, st, in.ClientRequestToken)
	o.onFailure = mode
	o.deploy(st, next, "UPDATE")
	return stackRef{st.id}, nil
}

type deleteInput struct {
	StackName, ClientRequestToken, DeletionMode, RoleARN string
	RetainResources                                      []string
}

func (s *Service) deleteStack(r *wire.Request, in *deleteInput) (none, error) {
	st, err := s.lookup(r, in.StackName)
	if st == nil || err != nil {
		return none{}, err
	}
	if again, err := s.replayed(r, st, in.ClientRequestToken); again || err != nil {
		return none{}, err
	}
	force := in.DeletionMode == "FORCE_DELETE_STACK"
	switch {
	case st.in(deleted, "DELETE_IN_PROGRESS"):
		return none{}, nil
	case st.root().protected:
		return none{}, wire.Invalid("Stack [%s] cannot be deleted while TerminationProtection is enabled", st.name)
	case st.busy():
		return none{}, wire.Invalid("Stack [%s] cannot be deleted while in status %s", st.name, st.status)
	case (force || len(in.RetainResources) > 0) && st.status != deleteFailed:
		return none{}, wire.Invalid("Invalid operation on stack [%s]. When you delete a stack, specify which resources to retain only when the stack is in the DELETE_FAILED state.", st.id)
	}
	for _, id := range in.RetainResources {
		if st.resources[id] == nil {
			return none{}, wire.Invalid("The specified resources to retain must be in a valid state. Do not include resources that have been deleted or do not exist: [%s]", id)
		}
	}
	o, quarters := s.begin(r, st, in.ClientRequestToken), 4
	o.spared, o.force = in.RetainResources, force
	if st.status == reviewing {
		quarters = 1
	}
	if why := s.exportInUse(st); why != nil {
		o.cancelDelete(st, why)
		return none{}, nil
	}
	o.tearDown(st, "DELETE", "User Initiated", quarters)
	return none{}, nil
}

func (s *Service) rollbackStack(r *wire.Request, in *struct{ StackName, ClientRequestToken, RoleARN string }) (stackRef, error) {
	st, err := s.find(r, in.StackName)
	if err != nil {
		return stackRef{}, err
	}
	if again, err := s.replayed(r, st, in.ClientRequestToken); again || err != nil {
		return stackRef{st.id}, err
	}
	if !st.halted() {
		return stackRef{}, wire.Invalid("RollbackStack cannot be called from current stack status %s", st.status)
	}
	if o := s.begin(r, st, in.ClientRequestToken); st.previous == nil {
		o.tearDown(st, "DELETE", "User Initiated", 4)
	} else {
		o.rollBack(st, "UPDATE", "User Initiated", 2)
	}
	return stackRef{st.id}, nil
}

type continueInput struct {
	StackName, ClientRequestToken, RoleARN string
	ResourcesToSkip                        []string
}

func (s *Service) continueUpdateRollback(r *wire.Request, in *continueInput) (none, error) {
	st, err := s.find(r, in.StackName)
	if err != nil {
		return none{}, err
	}
	if again, err := s.replayed(r, st, in.ClientRequestToken); again || err != nil {
		return none{}, err
	}
	if st.status != rollbackFailed || st.parent != nil {
		return none{}, wire.Invalid("Stack %s is in %s state. ContinueUpdateRollback needs a root stack in %s", st.id, st.status, rollbackFailed)
	}
	for _, skipped := range in.ResourcesToSkip {
		owner, id := st, skipped
		if name, inner, nested := strings.Cut(skipped, "."); nested {
			owner, id = s.byName[location{st.account, st.region, name}], inner
		}
		if owner == nil || owner.resources[id] == nil || owner.resources[id].status != "UPDATE_FAILED" {
			return none{}, wire.Invalid("Only the resources in UPDATE_FAILED state can be skipped: [%s]", skipped)
		}
	}
	o := s.begin(r, st, in.ClientRequestToken)
	o.spared = in.ResourcesToSkip
	o.rollBack(st, "UPDATE", "User Initiated", 2)
	return none{}, nil
}
