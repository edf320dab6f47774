package resource

// Grid is status.grid of a StackSet: its instances by account and region.
type Grid struct {
	Regions []string `json:"regions"`
	// Accounts has one letter for each region: C current, D drifted, P pending,
	// O outdated, F failed, I inoperable, S suspended, and - for no instance.
	Accounts map[string]string `json:"accounts"`
	// More counts the accounts left out, none of which is worse off than one shown.
	More int `json:"moreAccounts,omitempty"`
}
