package cloudformation

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"time"

	"konverge/internal/sandbox/wire"
)

const maxUnits = 50

var accountPattern = regexp.MustCompile(`^[0-9]{12}$`)

type site struct{ account, region string }

// placement is a site, and the unit by which it was targeted.
type placement struct {
	site
	unit string
}

// instance is a record only: its stack and resources are not made.
type instance struct {
	placement
	stackID, status, detail, reason, lastOperation string
	overrides                                      map[string]string
	drift                                          string
	checked                                        time.Time
}

//nolint:revive // the fields are named as in the API
type deploymentTargets struct {
	Accounts, OrganizationalUnitIds []string
	AccountFilterType               string
}

//nolint:revive // the fields are named as in the API
type instancesInput struct {
	StackSetName, CallAs, OperationId string
	Accounts, Regions                 []string
	DeploymentTargets                 *deploymentTargets
	OperationPreferences              preferences
	RetainStacks                      bool
	ParameterOverrides                []struct{ ParameterKey, ParameterValue string }
}

func (s *Service) changeInstances(action string) func(*wire.Request, *instancesInput) (*startedOperation, error) {
	return func(r *wire.Request, in *instancesInput) (*startedOperation, error) {
		set, op, err := s.admit(r, in.StackSetName, in.CallAs, in.OperationId, in.OperationPreferences)
		if err != nil {
			return nil, err
		}
		op.action, op.retain, op.regions = action, in.RetainStacks, in.Regions
		if op.places, err = s.place(set, action, in.Accounts, in.DeploymentTargets, in.Regions); err != nil {
			return nil, err
		}
		if in.DeploymentTargets != nil {
			op.units = in.DeploymentTargets.OrganizationalUnitIds
		}
		if in.ParameterOverrides != nil {
			op.overrides = map[string]string{}
		}
		for _, p := range in.ParameterOverrides {
			if _, declared := set.template.Parameters[p.ParameterKey]; !declared {
				return nil, wire.Invalid("Parameters: [%s] do not exist in the template", p.ParameterKey)
			}
			op.overrides[p.ParameterKey] = p.ParameterValue
		}
		return s.enqueue(set, op), nil
	}
}

// place resolves a request's targets.
func (s *Service) place(set *stackSet, action string, accounts []string, targets *deploymentTargets, regions []string) (places []placement, err error) {
	given := cmp.Or(targets, &deploymentTargets{Accounts: accounts})
	units, filter := given.OrganizationalUnitIds, cmp.Or(given.AccountFilterType, "UNION")
	switch {
	case len(regions) == 0 || (accounts == nil) == (targets == nil):
		return nil, wire.Invalid("Regions, and exactly one of Accounts or DeploymentTargets, must be specified")
	case set.model == selfManaged && (len(units) > 0 || len(given.Accounts) == 0):
		return nil, wire.Invalid("StackSets with SELF_MANAGED permission model can only have accounts as target")
	case set.model == serviceManaged && (targets == nil || len(units) == 0 && action != "UPDATE"):
		return nil, wire.Invalid("StackSets with SERVICE_MANAGED permission model can only have OrganizationalUnit as target")
	case len(units) > maxUnits:
		return nil, wire.Invalid("At most %d organizational units can be specified", maxUnits)
	case len(units) > 0 && filter == "UNION" && action == "CREATE" && (given.AccountFilterType != "" || len(given.Accounts) > 0):
		return nil, wire.Invalid("AccountFilterType UNION is not supported for CreateStackInstances")
	case filter != "UNION" && (filter == "NONE") != (len(given.Accounts) == 0):
		return nil, wire.Invalid("Accounts must be specified with the AccountFilterType INTERSECTION or DIFFERENCE, and not with NONE")
	}
	listed, chosen := map[string]bool{}, map[string]string{}
	for _, account := range given.Accounts {
		if !accountPattern.MatchString(account) {
			return nil, mismatch("accounts", account, accountPattern)
		}
		if listed[account] = true; filter == "UNION" {
			chosen[account] = ""
		}
	}
	for _, unit := range units {
		if unit != s.organization.Root && s.organization.Units[unit] == "" {
			return nil, wire.Invalid("OrganizationalUnit %s not found", unit)
		}
		for account := range s.organization.Accounts {
			if s.organization.holds(unit, account) && (filter != "INTERSECTION" || listed[account]) && (filter != "DIFFERENCE" || !listed[account]) {
				chosen[account] = unit
			}
		}
	}
	ordered := sortedKeys(chosen)
	for _, region := range regions {
		for _, account := range ordered {
			at := placement{site{account, region}, chosen[account]}
			if action == "UPDATE" && at.unit == "" && set.instances[at.site] == nil {
				return nil, noInstance(set, at.site)
			}
			places = append(places, at)
		}
	}
	return places, nil
}

func noInstance(set *stackSet, at site) error {
	return wire.StatusErrorf(http.StatusNotFound, "StackInstanceNotFoundException", "Stack instance with account %s and region %s not found in StackSet %s", at.account, at.region, set.name)
}

// claim makes pending the instances that an operation is to work on.
func (s *Service) claim(set *stackSet, op *setOperation) (byRegion map[string][]*instance) {
	for _, one := range set.list() {
		if op.outdates && one.status == "CURRENT" {
			one.status = "OUTDATED"
		}
		if op.everywhere {
			op.places = append(op.places, one.placement)
		}
	}
	byRegion = map[string][]*instance{}
	for _, at := range op.places {
		one := set.instances[at.site]
		if one == nil && op.action == "CREATE" {
			one = &instance{placement: at, drift: "NOT_CHECKED"}
			set.instances[at.site], set.ordered = one, append(set.ordered, one)
		}
		if one == nil || one.status == "INOPERABLE" && op.action != "DELETE" {
			continue
		}
		if op.overrides != nil {
			one.overrides = op.overrides
		}
		if op.action != "DELETE" {
			one.status = "OUTDATED"
		}
		one.detail, one.reason, one.lastOperation = "PENDING", "User initiated operation", op.id
		if byRegion[at.region] == nil && !slices.Contains(op.regions, at.region) {
			op.regions = append(op.regions, at.region)
		}
		byRegion[at.region] = append(byRegion[at.region], one)
	}
	return byRegion
}

// work ends one instance's part in an operation, and reports whether it failed.
func (s *Service) work(set *stackSet, op *setOperation, one *instance) (failed bool) {
	why := s.organization.Failing[one.account]
	suspended := slices.Contains(s.organization.Suspended, one.account)
	switch {
	case suspended && (op.action != "DELETE" || !op.retain && one.stackID != ""):
		one.status, one.detail, one.reason = "OUTDATED", "SKIPPED_SUSPENDED_ACCOUNT", "The account is suspended"
	case op.action == "DELETE" && (op.retain || one.stackID == "" || why == "" && one.status != "INOPERABLE"):
		delete(set.instances, one.site)
		return false
	case op.action == "DELETE":
		one.status, one.detail, one.reason = "INOPERABLE", "INOPERABLE", cmp.Or(why, "The stack is in DELETE_FAILED state")
	case why != "":
		one.detail, one.reason = "FAILED", why
	default:
		if one.stackID == "" {
			one.stackID = "arn:aws:cloudformation:" + one.region + ":" + one.account + ":stack/StackSet-" + set.name + "-" + s.World.UUID() + "/" + s.World.UUID()
		}
		one.status, one.detail, one.reason = "CURRENT", "SUCCEEDED", ""
	}
	s.emitSet(set, "CloudFormation StackSet StackInstance Status Change", wire.Object{
		"stack-id": one.stackID, "action": op.action,
		"status-details": wire.Object{"status": one.status, "detailed-status": one.detail, "status-reason": one.reason},
	})
	return one.status != "CURRENT" && !suspended
}

// retarget keeps the units that automatic deployment follows. A delete drops those that it leaves with no instance.
func (set *stackSet) retarget(op *setOperation) {
	for _, unit := range op.units {
		for _, region := range op.regions {
			there := func(one *instance) bool { return one.unit == unit && one.region == region }
			switch {
			case op.action == "CREATE" && !slices.Contains(set.targets[unit], region):
				set.targets[unit] = append(set.targets[unit], region)
			case op.action == "DELETE" && !slices.ContainsFunc(set.list(), there):
				set.targets[unit] = slices.DeleteFunc(set.targets[unit], func(other string) bool { return other == region })
			}
		}
		if len(set.targets[unit]) == 0 {
			delete(set.targets, unit)
		}
	}
}
