module image-check

go 1.26

require kubehook v0.0.0

require go.bytecodealliance.org/pkg v0.2.3 // indirect

// `kubehook build` keeps the SDK here.
replace kubehook => ./.kubehook/sdk
