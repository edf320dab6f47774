package resource

import (
	"fmt"
	"time"
)

// Guard is the protection that a person must approve to get past or to loosen.
type Guard struct {
	Approval ApprovalPolicy `json:"approval,omitempty"`
	Protect  bool           `json:"protect,omitempty"`
}

// Guard is the protection that the policy declares.
func (p Policy) Guard() Guard {
	return Guard{}.With(Guard{Approval: p.Approval, Protect: p.Deletion == DeletionProtect})
}

var strictness = map[ApprovalPolicy]int{ApprovalDestructive: 1, ApprovalAlways: 2}

// With is the stricter of two guards, part by part.
func (g Guard) With(other Guard) Guard {
	if strictness[other.Approval] > strictness[g.Approval] {
		g.Approval = other.Approval
	}
	g.Protect = g.Protect || other.Protect
	return g
}

// Loosening says in words what is lost by going to another guard.
func (g Guard) Loosening(to Guard) []string {
	var lost []string
	if strictness[to.Approval] < strictness[g.Approval] {
		if to.Approval == "" {
			to.Approval = ApprovalNone
		}
		lost = append(lost, fmt.Sprintf("approval is loosened from %s to %s", g.Approval, to.Approval))
	}
	if g.Protect && !to.Protect {
		lost = append(lost, "deletion-policy is no longer protect")
	}
	return lost
}

// Approval is a plan that waits for a person, or that one has approved.
type Approval struct {
	// Digest covers the plan and all that it was made from.
	Digest string `json:"digest"`
	Plan   Plan   `json:"plan"`
	// Cause is that of the operation that waits.
	Cause string    `json:"cause,omitempty"`
	Since time.Time `json:"since"`
	// Optional marks a plan that the resource is Ready without.
	Optional  bool   `json:"optional,omitempty"`
	GrantedBy string `json:"grantedBy,omitempty"`
}

// Open reports whether the plan still waits.
func (a *Approval) Open() bool { return a != nil && a.GrantedBy == "" }
