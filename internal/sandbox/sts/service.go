// Package sts simulates STS, and knows whose each access key is.
package sts

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"konverge/internal/sandbox/iam"
	"konverge/internal/sandbox/sim"
	"konverge/internal/sandbox/wire"
)

const hour = 3600 // seconds

var (
	roleARN     = regexp.MustCompile(`^arn:aws:iam::\d{12}:role/[\w+=,.@/-]+$`)
	sessionName = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
	externalID  = regexp.MustCompile(`^[\w+=,.@:/-]{2,}$`)

	administrator = &iam.Principal{ARN: "arn:aws:iam::" + sim.HomeAccount + ":user/sandbox", Account: sim.HomeAccount, UserID: "AIDASANDBOX"}
)

// RoleRule restricts a role. Without one, any role outside the deployment can be assumed and
// can do anything in its account.
type RoleRule struct {
	Broken     bool       // nobody may assume it
	ExternalID string     // that the caller must give
	Policy     iam.Policy // in place of full access
}

// Service is STS.
type Service struct {
	wire.Query
	// UnchainedFunctions exempts a function's own credentials from the limit on chained sessions.
	UnchainedFunctions bool

	world    *sim.World
	roles    map[string]*iam.Role
	rules    map[string]RoleRule
	sessions map[string]*iam.Principal // by access key
}

// New returns the service.
func New(world *sim.World) *Service {
	s := &Service{world: world, roles: map[string]*iam.Role{}, rules: map[string]RoleRule{}, sessions: map[string]*iam.Principal{}}
	s.Query = wire.Query{Namespace: "https://sts.amazonaws.com/doc/2011-06-15/", Operations: map[string]wire.Handler{
		"AssumeRole":        wire.QueryOp(s.assumeRole),
		"GetCallerIdentity": wire.QueryOp(s.callerIdentity),
	}}
	return s
}

// AddRole creates a role.
func (s *Service) AddRole(role *iam.Role) { s.roles[role.ARN] = role }

// SetRule restricts a role. Its sessions take the new policy at once, as in IAM.
func (s *Service) SetRule(arn string, rule RoleRule) {
	s.rules[arn] = rule
	if role := s.role(arn); role.Trust == nil {
		role.Policy, role.AllowAll = rule.Policy, rule.Policy == nil
	}
}

func (s *Service) role(arn string) *iam.Role {
	if s.roles[arn] == nil {
		s.roles[arn] = &iam.Role{ARN: arn, AllowAll: true}
	}
	return s.roles[arn]
}

// Issue returns a new access key for a principal.
func (s *Service) Issue(p *iam.Principal) string {
	key := "ASIA" + s.world.Upper(16)
	s.sessions[key] = p
	return key
}

// Identify returns the owner of an access key. One that was not issued here belongs to an
// administrator of the home account.
func (s *Service) Identify(accessKey string) *iam.Principal {
	return cmp.Or(s.sessions[accessKey], administrator)
}

type identity struct {
	Account, Arn string
	UserID       string `xml:"UserId"`
}

func (s *Service) callerIdentity(r *wire.Request, _ *struct{}) (identity, error) {
	return identity{r.Account, r.Principal.ARN, r.Principal.UserID}, nil
}

//nolint:revive // the fields are named as in the API
type assumeInput struct {
	RoleArn, RoleSessionName, SourceIdentity string
	ExternalId                               *string
	DurationSeconds                          int
}

type assumeOutput struct {
	AccessKey  string `xml:"Credentials>AccessKeyId"`
	Secret     string `xml:"Credentials>SecretAccessKey"`
	Token      string `xml:"Credentials>SessionToken"`
	Expiration string `xml:"Credentials>Expiration"`
	ARN        string `xml:"AssumedRoleUser>Arn"`
	ID         string `xml:"AssumedRoleUser>AssumedRoleId"`
}

func (s *Service) assumeRole(r *wire.Request, in *assumeInput) (*assumeOutput, error) {
	seconds := cmp.Or(in.DurationSeconds, hour)
	chained := r.Principal.Role != nil && (!s.UnchainedFunctions || !r.Principal.Expires.IsZero())
	switch {
	case !roleARN.MatchString(in.RoleArn):
		return nil, wire.Invalid("%s is invalid", in.RoleArn)
	case !sessionName.MatchString(in.RoleSessionName):
		return nil, wire.Invalid("Value '%s' at 'roleSessionName' failed to satisfy constraint: Member must match %s", in.RoleSessionName, sessionName)
	case in.ExternalId != nil && (!externalID.MatchString(*in.ExternalId) || len(*in.ExternalId) > 1224):
		return nil, wire.Invalid("Value at 'externalId' failed to satisfy constraint: Member must match %s", externalID)
	case seconds < 900 || seconds > 12*hour:
		return nil, wire.Invalid("Value '%d' at 'durationSeconds' failed to satisfy constraint: Member must be between 900 and 43200", seconds)
	case chained && seconds > hour:
		return nil, wire.Invalid("The requested DurationSeconds exceeds the 1 hour session limit for roles assumed by role chaining.")
	case !s.mayAssume(r, in, "sts:AssumeRole"), in.SourceIdentity != "" && !s.mayAssume(r, in, "sts:SetSourceIdentity"):
		return nil, wire.StatusErrorf(http.StatusForbidden, wire.CodeDenied,
			"User: %s is not authorized to perform: sts:AssumeRole on resource: %s", r.Principal.ARN, in.RoleArn)
	}
	session := s.role(in.RoleArn).Session(in.RoleSessionName)
	session.Expires = s.world.Now().Add(time.Duration(seconds) * time.Second)
	return &assumeOutput{s.Issue(session), s.world.Hex(40), s.world.Hex(64), wire.ISO(session.Expires), session.ARN, session.UserID}, nil
}

func (s *Service) mayAssume(r *wire.Request, in *assumeInput, action string) bool {
	access := iam.Access{Action: action, Resource: in.RoleArn, Region: r.Region, Keys: iam.Keys{"sts:rolesessionname": {in.RoleSessionName}}}
	if in.ExternalId != nil {
		access.Keys["sts:externalid"] = []string{*in.ExternalId}
	}
	rule, trust := s.rules[in.RoleArn], s.role(in.RoleArn).Trust
	return !rule.Broken && (rule.ExternalID == "" || rule.ExternalID == strings.Join(access.Keys["sts:externalid"], "")) &&
		r.Principal.Decide(access) == iam.Allowed && (trust == nil || trust.Decide(r.Principal, access) == iam.Allowed)
}
