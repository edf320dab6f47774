package iam

import (
	"strings"
	"time"
)

// Role is an IAM role.
type Role struct {
	ARN    string
	Trust  Policy // nil admits anyone
	Policy Policy
	// AllowAll stands for policies that the sandbox cannot see. Deny statements still apply.
	AllowAll bool
}

// Principal is who signed a request.
type Principal struct {
	ARN     string
	Account string
	UserID  string
	Role    *Role     // nil for the administrator at the keyboard
	Expires time.Time // zero for never
}

// Session returns the principal of a session in the role.
func (r *Role) Session(name string) *Principal {
	account, role := strings.Split(r.ARN, ":")[4], r.ARN[strings.LastIndex(r.ARN, "/")+1:]
	return &Principal{
		ARN:     "arn:aws:sts::" + account + ":assumed-role/" + role + "/" + name,
		Account: account,
		UserID:  "AROASANDBOX" + account + ":" + name,
		Role:    r,
	}
}

// Decide evaluates the principal's own policies.
func (p *Principal) Decide(access Access) Decision {
	if p.Role == nil {
		return Allowed
	}
	decision := p.Role.Policy.Decide(p, access)
	if p.Role.AllowAll {
		return max(decision, Allowed)
	}
	return decision
}

func (p *Principal) identity() string {
	if p.Role != nil {
		return p.Role.ARN
	}
	return p.ARN
}

func (p *Principal) isNamedBy(name string) bool {
	return name == "*" || name == p.Account || name == "arn:aws:iam::"+p.Account+":root" || name == p.identity()
}
