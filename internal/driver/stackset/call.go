package stackset

import (
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver/template"
	"konverge/internal/resource"
)

const (
	actionCreateSet       = "CreateStackSet"
	actionUpdateSet       = "UpdateStackSet"
	actionDeleteSet       = "DeleteStackSet"
	actionAddInstances    = "CreateStackInstances"
	actionUpdateInstances = "UpdateStackInstances"
	actionRemoveInstances = "DeleteStackInstances"
)

// chain is the payload of every request, and so is stored. The spec itself is the operation's Applying.
type chain struct {
	// Calls are the request's own call and all that follow it.
	Calls        []call                              `json:"steps"`
	CallAs       types.CallAs                        `json:"callAs,omitempty"`
	Preferences  *types.StackSetOperationPreferences `json:"preferences,omitempty"`
	RetainStacks bool                                `json:"retain,omitempty"`
	Template     template.Pin                        `json:"template,omitzero"`
	Undeclared   undeclaredSettings                  `json:"keep,omitzero"`
}

func chainOf(op *resource.Operation) (chain, error) {
	c, err := resource.Decode[chain](op.Call.Payload)
	if err == nil && len(c.Calls) == 0 {
		err = errors.New("the saved call has no steps")
	}
	return c, err
}

func (c chain) request() resource.Request {
	if len(c.Calls) == 0 {
		return resource.Request{}
	}
	return resource.Request{Action: c.Calls[0].Action, Payload: resource.Encode(c)}
}

// message says what the first call is doing.
func (c chain) message() string {
	first := c.Calls[0]
	var text string
	switch first.Action {
	case actionAddInstances:
		text = "adding " + first.subject()
	case actionUpdateInstances:
		text = "updating " + first.subject()
	case actionRemoveInstances:
		text = "removing " + first.subject()
	default:
		text = "updating the set and its instances"
	}
	if more := len(c.Calls) - 1; more > 0 {
		text += fmt.Sprintf(", with %d more to follow", more)
	}
	return text
}

// call is one call to CloudFormation. One on instances acts on each of its Accounts in each of its
// Regions. With WholeUnits it is the other way round: it acts on every account of its Units but those.
type call struct {
	Action string   `json:"action"`
	Units  []string `json:"units,omitempty"`
	// Accounts are in order.
	Accounts   []string          `json:"accounts,omitempty"`
	Regions    []string          `json:"regions,omitempty"`
	WholeUnits bool              `json:"whole,omitempty"`
	Overrides  map[string]string `json:"overrides,omitempty"`
	// CloudFormation keeps an instance's overrides if a call gives none. With ReplacesOverrides,
	// having none is sent as an empty list, which clears them.
	ReplacesOverrides bool `json:"reset,omitempty"`
	// Suspended marks a removal of instances whose stacks cannot be deleted, and are therefore retained.
	Suspended bool `json:"suspended,omitempty"`
}

func (c call) subject() string {
	if c.WholeUnits {
		return fmt.Sprintf("the instances of %s in %s", firstFew(c.Units), firstFew(c.Regions))
	}
	return countInstances(len(c.Accounts) * len(c.Regions))
}

func (c call) setsOverrides() bool { return len(c.Overrides) > 0 || c.ReplacesOverrides }

func (c call) unitSites() []site { return everySite(c.Units, c.Regions) }

func everySite(targets, regions []string) (sites []site) {
	for _, target := range targets {
		for _, region := range regions {
			sites = append(sites, site{target, region})
		}
	}
	return sites
}

// reached reports whether the call, which ran as an operation, acted on an instance.
func (c call) reached(one instance, operationID string) bool {
	named := inSorted(c.Accounts, one.target)
	switch {
	case !slices.Contains(c.Regions, one.region):
		return false
	case !c.WholeUnits:
		return named
	case named:
		return false
	}
	// An account in one of the units may be listed under another. Only its last operation then tells.
	return slices.Contains(c.Units, one.unit) || one.lastOperation == operationID
}

// deploymentTargets are the call's as CloudFormation takes them: accounts, or else units with a filter.
func (c call) deploymentTargets() ([]string, *types.DeploymentTargets) {
	if len(c.Units) == 0 {
		return c.Accounts, nil
	}
	units := &types.DeploymentTargets{OrganizationalUnitIds: c.Units, Accounts: c.Accounts}
	switch {
	case !c.WholeUnits:
		units.AccountFilterType = types.AccountFilterTypeIntersection
	case len(c.Accounts) == 0:
		units.AccountFilterType = types.AccountFilterTypeNone
	default:
		units.AccountFilterType = types.AccountFilterTypeDifference
	}
	return nil, units
}
