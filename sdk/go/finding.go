package kubehook

// Finding is what a policy says of an object, by one of its rules. [Event.Report] takes it.
type Finding struct {
	// Rule is one word, such as "owner-label". It is required.
	Rule string `json:"rule"`
	// Result is required.
	Result Result `json:"result"`
	// Severity is [Medium] by default.
	Severity Severity `json:"severity,omitzero"`
	// Message is for a person.
	Message string `json:"message"`
	// Category is what reports group it under.
	Category string `json:"category,omitzero"`
	// Field is a JSON pointer to what is wrong, or to where it is missing. SARIF shows its line.
	Field string `json:"field,omitzero"`
	// Container is the one container that it is about. A waiver for that covers the whole finding.
	Container string `json:"container,omitzero"`
	// Image is the image that it is about, or that of its container. A waiver can name it.
	Image string `json:"image,omitzero"`
}

// Result is how an object fared by a rule.
type Result string

// The results.
const (
	Fail      Result = "fail"  // The object breaks the rule.
	Warn      Result = "warn"  // It breaks a rule that fails no check.
	Pass      Result = "pass"  // It keeps the rule. Reporting nothing says the same, and costs less.
	Skip      Result = "skip"  // The rule does not apply to it.
	Undecided Result = "error" // The rule could not be decided, which fails a check. Reports show it as "error".
)

// Severity is how much a finding matters.
type Severity string

// The severities, from least to most.
const (
	Info     Severity = "info"
	Low      Severity = "low"
	Medium   Severity = "medium"
	High     Severity = "high"
	Critical Severity = "critical"
)
