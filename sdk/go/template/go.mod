module plugins/plugin-name

go 1.26

require kubehook v0.0.0

require go.bytecodealliance.org/pkg v0.2.3 // indirect

// kubehook.toml pins the SDK's version, and `kubehook build` puts the SDK here.
replace kubehook => ./.kubehook/sdk
