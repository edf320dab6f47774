package cloudformation

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"

	"konverge/internal/sandbox/wire"
)

const (
	selfManaged    = "SELF_MANAGED"
	serviceManaged = "SERVICE_MANAGED"
)

type stackSet struct {
	location
	spec
	id, description, model   string
	adminRole, executionRole string
	auto                     *autoDeployment
	managed, deleted         bool
	token                    string
	request                  [sha256.Size]byte

	instances map[site]*instance
	ordered   []*instance // oldest first; list drops the removed
	// targets are the regions of each unit.
	targets    map[string][]string
	operations []*setOperation // oldest first
	drift      setDrift
}

type autoDeployment struct {
	Enabled, RetainStacksOnAccountRemoval bool
	DependsOn                             []string `xml:"DependsOn>member"`
}

type managedExecution struct{ Active bool }

func (set *stackSet) arn() string {
	return "arn:aws:cloudformation:" + set.region + ":" + set.account + ":stackset/" + set.id
}

func (set *stackSet) list() []*instance {
	if len(set.ordered) != len(set.instances) {
		set.ordered = slices.DeleteFunc(set.ordered, func(one *instance) bool { return set.instances[one.site] != one })
	}
	return set.ordered
}

func (set *stackSet) unfinished() *setOperation {
	for _, op := range set.operations {
		if op.ended.IsZero() {
			return op
		}
	}
	return nil
}

func (s *Service) serveStackSets() {
	s.organization = defaultOrganization()
	for name, handler := range map[string]wire.Handler{
		"CreateStackSet":        withSpec(s.createStackSet),
		"UpdateStackSet":        withSpec(s.updateStackSet),
		"DeleteStackSet":        wire.QueryOp(s.deleteStackSet),
		"CreateStackInstances":  wire.QueryOp(s.changeInstances("CREATE")),
		"UpdateStackInstances":  wire.QueryOp(s.changeInstances("UPDATE")),
		"DeleteStackInstances":  wire.QueryOp(s.changeInstances("DELETE")),
		"DetectStackSetDrift":   wire.QueryOp(s.detectSetDrift),
		"StopStackSetOperation": wire.QueryOp(s.stopSetOperation),

		"DescribeStackSet":                  wire.QueryOp(s.describeStackSet),
		"ListStackSets":                     wire.QueryOp(s.listStackSets),
		"DescribeStackInstance":             wire.QueryOp(s.describeInstance),
		"ListStackInstances":                wire.QueryOp(s.listInstances),
		"DescribeStackSetOperation":         wire.QueryOp(s.describeSetOperation),
		"ListStackSetOperations":            wire.QueryOp(s.listSetOperations),
		"ListStackSetAutoDeploymentTargets": wire.QueryOp(s.listAutoTargets),
	} {
		s.Operations[name] = handler
	}
}

func conflict(code, format string, args ...any) error {
	return wire.StatusErrorf(http.StatusConflict, code+"Exception", format, args...)
}

// setsOf are the sets that a call can see. A delegate's live in the management account.
func (s *Service) setsOf(r *wire.Request, callAs string) (account string, sets []*stackSet, err error) {
	account = r.Account
	switch {
	case callAs == "DELEGATED_ADMIN" && slices.Contains(s.organization.Delegates, r.Account):
		account = s.organization.Management
	case callAs == "DELEGATED_ADMIN":
		return "", nil, wire.Invalid("Account used is not a delegated administrator")
	case callAs != "" && callAs != "SELF":
		return "", nil, wire.Invalid("Value '%s' at 'callAs' failed to satisfy constraint: Member must satisfy enum value set: [SELF, DELEGATED_ADMIN]", callAs)
	}
	for _, set := range s.sets {
		if set.account == account && set.region == r.Region && (account == r.Account || set.model == serviceManaged) {
			sets = append(sets, set)
		}
	}
	return account, sets, nil
}

// findSet takes a name or an id. Only DescribeStackSet finds a deleted set, by its id.
func (s *Service) findSet(r *wire.Request, name, callAs string) (*stackSet, error) {
	_, sets, err := s.setsOf(r, callAs)
	if err != nil {
		return nil, err
	}
	for _, set := range sets {
		if !set.deleted && set.name == name || set.id == name && (!set.deleted || r.Operation == "DescribeStackSet") {
			return set, r.Allow("cloudformation:"+r.Operation, set.arn())
		}
	}
	return nil, wire.StatusErrorf(http.StatusNotFound, "StackSetNotFoundException", "StackSet %s not found", name)
}

type createSetInput struct {
	StackSetName, CallAs, ClientRequestToken, PermissionModel string
	AdministrationRoleARN, ExecutionRoleName                  string
	Description                                               *string
	AutoDeployment                                            *autoDeployment
	ManagedExecution                                          *managedExecution
}

type createdSet struct {
	ID string `xml:"StackSetId"`
}

func (s *Service) createStackSet(r *wire.Request, given *specInput, in *createSetInput) (*createdSet, error) {
	account, _, err := s.setsOf(r, in.CallAs)
	if err = cmp.Or(err, r.Allow("cloudformation:CreateStackSet", "*")); err != nil {
		return nil, err
	}
	set := &stackSet{
		location: location{account, r.Region, in.StackSetName}, model: cmp.Or(in.PermissionModel, selfManaged),
		token: in.ClientRequestToken, request: fingerprint(r), instances: map[site]*instance{}, targets: map[string][]string{},
	}
	for _, other := range s.sets {
		switch {
		case other.deleted || other.location != set.location:
		case set.token != "" && other.token == set.token && other.request == set.request && !s.ReplayConflicts:
			return &createdSet{other.id}, nil
		default:
			return nil, conflict("NameAlreadyExists", "StackSet %s already exists", set.name)
		}
	}
	switch {
	case !namePattern.MatchString(set.name):
		return nil, mismatch("stackSetName", set.name, namePattern)
	case set.model != selfManaged && set.model != serviceManaged:
		return nil, wire.Invalid("Value '%s' at 'permissionModel' failed to satisfy constraint: Member must satisfy enum value set: [SERVICE_MANAGED, SELF_MANAGED]", set.model)
	case set.model == serviceManaged && account != s.organization.Management:
		return nil, wire.Invalid("You must be the management account or delegated admin account of an organization before operating a SERVICE_MANAGED stack set")
	case set.model == selfManaged && account != r.Account:
		return nil, wire.Invalid("A delegated administrator can operate only SERVICE_MANAGED stack sets")
	case set.model == serviceManaged && in.AutoDeployment == nil:
		return nil, wire.Invalid("AutoDeployment is required")
	}
	if set.spec, err = s.readSpec(r, given, spec{}); err != nil {
		return nil, err
	}
	if err := set.configure(in); err != nil {
		return nil, err
	}
	set.id = set.name + ":" + s.World.UUID()
	s.sets = append(s.sets, set)
	s.emitSet(set, "CloudFormation StackSet Status Change", wire.Object{"status-details": wire.Object{"status": "ACTIVE"}})
	return &createdSet{set.id}, nil
}

// configure takes the settings that a create and an update share, or none of them.
func (set *stackSet) configure(in *createSetInput) error {
	switch auto := in.AutoDeployment; {
	case in.Description != nil && (*in.Description == "" || len(*in.Description) > 1024):
		return wire.Invalid("Value at 'description' failed to satisfy constraint: Member must have length between 1 and 1024")
	case auto != nil && set.model == selfManaged:
		return wire.Invalid("AutoDeployment is only supported with the SERVICE_MANAGED permission model")
	case auto != nil && !auto.Enabled && auto.RetainStacksOnAccountRemoval:
		return wire.Invalid("RetainStacksOnAccountRemoval can be specified only if AutoDeployment is enabled")
	case set.model == serviceManaged && in.AdministrationRoleARN != "":
		return wire.Invalid("AdministrationRoleARN is not supported with the SERVICE_MANAGED permission model")
	case set.model == selfManaged && in.AdministrationRoleARN == "" && set.adminRole != "" && !strings.HasSuffix(set.adminRole, "/AWSCloudFormationStackSetAdministrationRole"):
		return wire.Invalid("The StackSet has a customized administration role, which each update must specify")
	case in.ManagedExecution != nil && in.ManagedExecution.Active != set.managed && set.unfinished() != nil:
		return wire.Errorf("InvalidOperationException", "ManagedExecution cannot be modified while operations are running or queued")
	}
	if in.Description != nil {
		set.description = *in.Description
	}
	if in.ManagedExecution != nil {
		set.managed = in.ManagedExecution.Active
	}
	admin, execution := "AWSCloudFormationStackSetAdministrationRole", "AWSCloudFormationStackSetExecutionRole"
	if set.model == serviceManaged {
		admin, execution = "aws-service-role/stacksets.cloudformation.amazonaws.com/AWSServiceRoleForCloudFormationStackSetsOrgAdmin", "stacksets-exec-sandbox"
	}
	set.auto = cmp.Or(in.AutoDeployment, set.auto)
	set.adminRole = cmp.Or(in.AdministrationRoleARN, "arn:aws:iam::"+set.account+":role/"+admin)
	set.executionRole = cmp.Or(in.ExecutionRoleName, set.executionRole, execution)
	return nil
}

//nolint:revive // the fields are named as in the API
type updateSetInput struct {
	StackSetName, CallAs, OperationId, PermissionModel string
	AdministrationRoleARN, ExecutionRoleName           string
	Description                                        *string
	AutoDeployment                                     *autoDeployment
	ManagedExecution                                   *managedExecution
	OperationPreferences                               preferences
	Accounts, Regions                                  []string
	DeploymentTargets                                  *deploymentTargets
}

func (s *Service) updateStackSet(r *wire.Request, given *specInput, in *updateSetInput) (*startedOperation, error) {
	set, op, err := s.admit(r, in.StackSetName, in.CallAs, in.OperationId, in.OperationPreferences)
	if err != nil {
		return nil, err
	}
	op.action = "UPDATE"
	switch targeted := in.Accounts != nil || in.Regions != nil || in.DeploymentTargets != nil; {
	case in.PermissionModel != "" && in.PermissionModel != set.model:
		return nil, wire.NotModelled("a change of PermissionModel")
	case targeted && in.AutoDeployment != nil:
		return nil, wire.Invalid("AutoDeployment cannot be specified with DeploymentTargets or Regions")
	case targeted:
		if op.places, err = s.place(set, "UPDATE", in.Accounts, in.DeploymentTargets, in.Regions); err != nil {
			return nil, err
		}
	default:
		op.everywhere = true
	}
	next, err := s.readSpec(r, given, set.spec)
	if err != nil {
		return nil, err
	}
	if err := set.configure(&createSetInput{
		Description: in.Description, AdministrationRoleARN: in.AdministrationRoleARN, ExecutionRoleName: in.ExecutionRoleName,
		AutoDeployment: in.AutoDeployment, ManagedExecution: in.ManagedExecution,
	}); err != nil {
		return nil, err
	}
	set.spec, op.outdates = next, !given.UsePreviousTemplate || given.Parameters != nil
	return s.enqueue(set, op), nil
}

type setInput struct{ StackSetName, CallAs string }

func (s *Service) deleteStackSet(r *wire.Request, in *setInput) (none, error) {
	set, err := s.findSet(r, in.StackSetName, in.CallAs)
	switch {
	case err != nil:
		return none{}, err
	case set.unfinished() != nil:
		return none{}, set.inProgress()
	case len(set.instances) > 0:
		return none{}, conflict("StackSetNotEmpty", "StackSet is not empty")
	}
	set.deleted = true
	s.emitSet(set, "CloudFormation StackSet Status Change", wire.Object{"status-details": wire.Object{"status": "DELETED"}})
	return none{}, nil
}

func (set *stackSet) inProgress() error {
	return conflict("OperationInProgress", "Another Operation on StackSet %s is in progress: %s", set.arn(), set.unfinished().id)
}
