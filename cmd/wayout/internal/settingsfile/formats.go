package settingsfile

// These are the formats' names, for [Settings.Format] and for messages.
const (
	formatEnv       = "env file"
	formatSystemd   = "systemd unit"
	formatEnviron   = "process environment"
	formatJuju      = "juju model-config"
	formatOpenShift = "OpenShift Proxy"
	formatPod       = "pod manifest"
	formatPAM       = "/etc/environment"

	formatConfigMap     = "ConfigMap"
	formatSecret        = "Secret"
	formatInstallConfig = "install-config.yaml"
	formatDockerDaemon  = "Docker's daemon.json"
	formatDockerClient  = "Docker's config.json"
	formatHelm          = "Helm values"

	knownFormats = "an env file, a systemd unit, /proc/PID/environ, juju model-config output, " +
		"an OpenShift Proxy or install-config.yaml, a pod manifest, " +
		"a ConfigMap or Secret, Helm values, or Docker's config.json or daemon.json"
)

// A format is a way to recognise some input and to read the variables in it.
// To add one, name it above and give it a row below: in objectFormats if it is
// YAML or JSON, and otherwise in textFormats. If it only keeps the settings
// under some keys, it needs no reader, but a row in keyFormats.
type format[Input any] struct {
	matches func(Input) bool
	read    func(Input) (*environment, error)
}

// textFormats are tried in order, and text that matches none is an env file.
// Most go by the first line, since further down a manifest may embed any other
// format.
var textFormats = []format[input]{
	{isJujuTable, readJujuTable},
	{isSystemd, readSystemd},
	{isDocuments, readDocuments},
	{isPAM, readPAM},
	{isPrintenv, readPrintenv},
}

// objectFormats are tried in order on each YAML or JSON object that has no pod
// template. Workloads have no row, since all those in a file are read together.
var objectFormats = []format[object]{
	{isOpenShiftProxy, readOpenShift},
	{isJujuModel, readJujuModel},
}
