package cloudformation

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"slices"
	"time"

	"konverge/internal/sandbox/wire"
)

const (
	noChanges = "The submitted information didn't contain changes. Submit different information to create a change set."
	noUpdates = "No updates are to be performed."

	maxChangeSets = 1000
)

type changeSet struct {
	spec
	stack                        *stack
	id, name, description        string
	status, execution, reason    string
	created                      time.Time
	request                      [sha256.Size]byte
	onFailure                    string
	nested, imports, revertDrift bool

	changes  []resourceChange
	findings []finding
	parent   *changeSet
	children []*changeSet
}

func (cs *changeSet) empty() bool {
	return len(cs.changes) == 0 && cs.stack.sameSettings(cs.spec) && !cs.stack.halted()
}

type createChangeSetInput struct {
	ChangeSetName, ChangeSetType, ClientToken, Description, DeploymentMode, OnStackFailure string
	IncludeNestedStacks, ImportExistingResources                                           bool
}

type changeSetRef struct {
	ID      string `xml:"Id"`
	StackID string `xml:"StackId"`
}

func (in *createChangeSetInput) check() error {
	switch creates := in.ChangeSetType == "CREATE"; {
	case !namePattern.MatchString(in.ChangeSetName):
		return mismatch("changeSetName", in.ChangeSetName, namePattern)
	case !creates && cmp.Or(in.ChangeSetType, "UPDATE") != "UPDATE":
		return wire.NotModelled("the change set type %s", in.ChangeSetType)
	case in.DeploymentMode != "" && (in.DeploymentMode != "REVERT_DRIFT" || creates):
		return wire.Invalid("DeploymentMode must be REVERT_DRIFT, on a change set of type UPDATE")
	case in.OnStackFailure == "DELETE" && !creates:
		return wire.Invalid("OnStackFailure DELETE is valid only on a change set of type CREATE")
	}
	_, err := failureMode(in.OnStackFailure, nil)
	return err
}

func (s *Service) createChangeSet(r *wire.Request, given *specInput, in *createChangeSetInput) (out changeSetRef, err error) {
	st, err := s.lookup(r, given.StackName)
	if err = cmp.Or(err, in.check()); err != nil {
		return out, err
	}
	// Once executed, a change set gives up its name to all but a replay.
	first := st.changeSet(in.ChangeSetName)
	if replay := first != nil && in.ClientToken != "" && first.request == fingerprint(r); replay || first != nil && first != st.executed {
		if !replay || s.ReplayConflicts {
			return out, wire.Errorf("AlreadyExistsException", "ChangeSet %s already exists", in.ChangeSetName)
		}
		return changeSetRef{first.id, st.id}, nil
	}
	switch creates := in.ChangeSetType == "CREATE"; {
	case creates && st == nil:
		st, err = s.newStack(r, given.StackName)
	case creates && st.status != reviewing:
		err = wire.Invalid("Stack [%s] already exists and cannot be created again with the changeSet [%s].", st.name, in.ChangeSetName)
	case !creates && (st == nil || st.status == reviewing):
		err = wire.Invalid("Stack [%s] does not exist", given.StackName)
	case len(st.changeSets) >= maxChangeSets:
		err = wire.Errorf("LimitExceededException", "ChangeSet limit exceeded for stack %s", st.id)
	case !creates:
		err = s.checkUpdatable(st)
	}
	if err != nil {
		return out, err
	}
	cs := &changeSet{
		stack: st, name: in.ChangeSetName, description: in.Description, request: fingerprint(r), onFailure: in.OnStackFailure,
		nested: in.IncludeNestedStacks, imports: in.ImportExistingResources, revertDrift: in.DeploymentMode != "",
	}
	if cs.spec, err = s.readStackSpec(r, given, st.spec); err != nil {
		return out, err
	}
	if st.status == "" {
		s.register(st)
		s.begin(r, st, "").setStatus(st, reviewing, "User Initiated")
	}
	s.enrol(cs, "CREATE_IN_PROGRESS")
	st.changeSets = append(st.changeSets, cs)
	failure := s.compare(r, cs)
	if failure == nil && cs.empty() {
		if failure = reason(noChanges); s.NoUpdatesWording {
			failure = reason(noUpdates)
		}
	}
	s.briefly(func() {
		if failure != nil {
			cs.status, cs.reason, cs.changes = "FAILED", wire.AsError(failure).Message, nil
		} else if cs.status = "CREATE_COMPLETE"; cs.execution != "OBSOLETE" {
			cs.execution = "AVAILABLE"
		}
	})
	return changeSetRef{cs.id, st.id}, nil
}

// enrol gives a change set its id.
func (s *Service) enrol(cs *changeSet, status string) {
	cs.id = "arn:aws:cloudformation:" + cs.stack.region + ":" + cs.stack.account + ":changeSet/" + cs.name + "/" + s.World.UUID()
	cs.status, cs.execution, cs.created = status, "UNAVAILABLE", s.World.Now()
	s.changeSets[cs.id] = cs
}

func (st *stack) changeSet(name string) *changeSet {
	if st == nil {
		return nil
	}
	for _, cs := range append(slices.Clip(st.changeSets), st.executed) {
		if cs != nil && cs.name == name {
			return cs
		}
	}
	return nil
}

func (s *Service) findChangeSet(r *wire.Request, stackName, name string) (*changeSet, error) {
	if cs := s.changeSets[name]; cs != nil && s.visible(r, cs.stack) {
		return cs, r.Allow("cloudformation:"+r.Operation, cs.stack.id)
	}
	if namePattern.MatchString(name) {
		st, err := s.find(r, stackName)
		if cs := st.changeSet(name); cs != nil || err != nil {
			return cs, err
		}
	}
	return nil, wire.StatusErrorf(http.StatusNotFound, "ChangeSetNotFound", "ChangeSet [%s] does not exist", name)
}

func (s *Service) forget(cs *changeSet) {
	delete(s.changeSets, cs.id)
	s.Resources.Drop(cs.stack.target(changeSetType), cs.id)
	for _, child := range cs.children {
		s.forget(child)
	}
}

// dropChangeSets empties a stack's list. The one that is kept can still be described.
func (s *Service) dropChangeSets(st *stack, keep *changeSet) {
	for _, cs := range st.changeSets {
		if cs != keep {
			s.forget(cs)
		}
	}
	st.changeSets = nil
}

func (cs *changeSet) refuse(verb string) error {
	return wire.Errorf("InvalidChangeSetStatus", "ChangeSet [%s] cannot be %s in its current status of [%s] and execution status of [%s]", cs.id, verb, cs.status, cs.execution)
}

type executeInput struct {
	StackName, ChangeSetName, ClientRequestToken string
	DisableRollback                              *bool
}

func (s *Service) executeChangeSet(r *wire.Request, in *executeInput) (none, error) {
	cs, err := s.findChangeSet(r, in.StackName, in.ChangeSetName)
	if err != nil {
		return none{}, err
	}
	st, verb := cs.stack, "CREATE"
	if again, err := s.replayed(r, st, in.ClientRequestToken); again || err != nil {
		return none{}, err
	}
	if cs.execution != "AVAILABLE" {
		return none{}, cs.refuse("executed")
	}
	if s.NoRollbackByDefault && cs.onFailure == "" {
		in.DisableRollback = cmp.Or(in.DisableRollback, new(true))
	}
	mode, err := failureMode(cs.onFailure, in.DisableRollback)
	if st.status != reviewing {
		verb, err = "UPDATE", cmp.Or(err, s.checkUpdatable(st), st.checkFailureMode(mode))
	}
	if err != nil {
		return none{}, err
	}
	if slices.ContainsFunc(cs.changes, func(c resourceChange) bool { return c.Action == "Import" }) && verb == "UPDATE" {
		verb = "IMPORT"
	}
	s.dropChangeSets(st, cs)
	st.executed, cs.execution = cs, "EXECUTE_IN_PROGRESS"
	o := s.begin(r, st, in.ClientRequestToken)
	o.onFailure, o.imports, o.revertDrift = mode, cs.imports, cs.revertDrift
	o.ended = func(succeeded bool) {
		if cs.execution = "EXECUTE_FAILED"; succeeded {
			cs.execution = "EXECUTE_COMPLETE"
		}
	}
	o.deploy(st, cs.spec, verb)
	return none{}, nil
}

func (s *Service) deleteChangeSet(r *wire.Request, in *struct{ StackName, ChangeSetName string }) (none, error) {
	cs, err := s.findChangeSet(r, in.StackName, in.ChangeSetName)
	if err != nil {
		return none{}, err
	}
	if cs.status == "CREATE_IN_PROGRESS" || !slices.Contains(cs.stack.changeSets, cs) {
		return none{}, cs.refuse("deleted")
	}
	s.forget(cs)
	cs.stack.changeSets = slices.DeleteFunc(cs.stack.changeSets, func(other *changeSet) bool { return other == cs })
	return none{}, nil
}

type changeSetDescription struct {
	ID                                                   string `xml:"ChangeSetId"`
	StackID                                              string `xml:"StackId"`
	ParentID                                             string `xml:"ParentChangeSetId,omitempty"`
	ChangeSetName, StackName, CreationTime               string
	Status, ExecutionStatus                              string
	StatusReason, Description, DeploymentMode, NextToken string `xml:",omitempty"`
	IncludeNestedStacks, ImportExistingResources         bool
	Parameters                                           []Parameter `xml:"Parameters>member"`
	Tags                                                 []tag       `xml:"Tags>member"`
	Capabilities                                         []string    `xml:"Capabilities>member"`
	NotificationARNs                                     []string    `xml:"NotificationARNs>member"`
	RollbackConfiguration                                *rollbackConfiguration
	Changes                                              *members[change]
}

type change struct {
	Type           string
	ResourceChange resourceChange
}

func (cs *changeSet) summary() changeSetDescription {
	out := changeSetDescription{
		ID: cs.id, StackID: cs.stack.id, ChangeSetName: cs.name, StackName: cs.stack.name, CreationTime: stamp(cs.created), Description: cs.description,
		Status: cs.status, ExecutionStatus: cs.execution, StatusReason: cs.reason, IncludeNestedStacks: cs.nested, ImportExistingResources: cs.imports,
	}
	if cs.parent != nil {
		out.ParentID = cs.parent.id
	}
	return out
}

type describeChangeSetInput struct {
	StackName, ChangeSetName, NextToken string
	IncludePropertyValues               bool
}

func (s *Service) describeChangeSet(r *wire.Request, in *describeChangeSetInput) (out changeSetDescription, err error) {
	cs, err := s.findChangeSet(r, in.StackName, in.ChangeSetName)
	if err != nil {
		return out, err
	}
	out = cs.summary()
	out.Parameters, out.Tags, out.Capabilities, out.NotificationARNs = cs.shownParameters(), cs.shownTags(), cs.capabilities, cs.notifications
	out.RollbackConfiguration, out.Changes = cs.rollback, &members[change]{}
	if cs.revertDrift {
		out.DeploymentMode = "REVERT_DRIFT"
	}
	if cs.status != "CREATE_COMPLETE" {
		return out, nil
	}
	changes := slices.DeleteFunc(slices.Clone(cs.changes), func(c resourceChange) bool {
		return in.IncludePropertyValues && slices.Contains(s.OmitsChangesOf, c.LogicalID)
	})
	var page []resourceChange
	page, out.NextToken, err = wire.Page(changes, in.NextToken, pageSize)
	for _, c := range page {
		if s.AddsReplace && c.Action == "Add" {
			c.Replacement = "True"
		}
		if !in.IncludePropertyValues {
			c = c.withoutValues()
		}
		out.Changes.Members = append(out.Changes.Members, change{"Resource", c})
	}
	return out, err
}

type changeSetList struct {
	Summaries members[changeSetDescription]
	NextToken string `xml:",omitempty"`
}

func (s *Service) listChangeSets(r *wire.Request, in *pagedInput) (out changeSetList, err error) {
	st, err := s.find(r, in.StackName)
	if err != nil {
		return out, err
	}
	var page []*changeSet
	page, out.NextToken, err = wire.Page(st.changeSets, in.NextToken, pageSize)
	for _, cs := range page {
		out.Summaries.Members = append(out.Summaries.Members, cs.summary())
	}
	return out, err
}
