package api

import "time"

// StackSet is one line of the inventory.
type StackSet struct {
	AccountID        string            `json:"account_id"`
	AutoDeployment   *AutoDeployment   `json:"auto_deployment"`
	Description      string            `json:"description"`
	DriftStatus      string            `json:"drift_status"`
	LastDriftCheck   *time.Time        `json:"last_drift_check_timestamp"`
	ManagedExecution *ManagedExecution `json:"managed_execution"`
	PermissionModel  string            `json:"permission_model"`
	ID               string            `json:"stack_set_id"`
	Name             string            `json:"stack_set_name"`
	Status           string            `json:"status"`
	// Tags are "key:value".
	Tags   []string `json:"tags"`
	Region string   `json:"region"`
	// Provider is "" for the default role, and ManagedBy for a set that no resource manages.
	Provider  string `json:"provider"`
	ManagedBy string `json:"managed_by"`
}

// AutoDeployment is a StackSet's.
type AutoDeployment struct {
	DependsOn []string `json:"depends_on"`
	Enabled   bool     `json:"enabled"`
	Retain    bool     `json:"retain_stacks_on_account_removal"`
}

// ManagedExecution is a StackSet's.
type ManagedExecution struct {
	Active bool `json:"active"`
}

// Unlisted is a provider whose sets could not all be read.
type Unlisted struct {
	Provider string `json:"provider"`
	Message  string `json:"message"`
}
