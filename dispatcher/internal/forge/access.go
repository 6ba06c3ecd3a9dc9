package forge

// Approvals is who has approved a merge request, and what the forge's own rules make of that.
type Approvals struct {
	Current []User // approved the head
	Stale   []User // approved before the last push
	// Left and Rules are read only WithRules, and are zero where the forge has no rules.
	Left  int
	Rules []ApprovalRule
}

// ApprovalRule is one of the forge's own. It may count stale approvals.
type ApprovalRule struct {
	Name       string
	Type       string // in the forge's words, such as regular or code_owner
	Approved   bool
	Required   int
	ApprovedBy []User
}

// ApprovalDetail is how much of Approvals to read.
type ApprovalDetail int

// Rules cost more calls, and cannot be read in the moments after a push.
const (
	ApproversOnly ApprovalDetail = iota
	WithRules
)
