module plugins/quirks

go 1.26

require (
	github.com/google/uuid v1.6.0
	kubehook v0.0.0
)

require go.bytecodealliance.org/pkg v0.2.3 // indirect

// `kubehook build` keeps the SDK here.
replace kubehook => ./.kubehook/sdk
