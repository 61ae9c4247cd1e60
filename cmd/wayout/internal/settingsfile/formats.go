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

	knownFormats = "an env file, a systemd unit, /proc/PID/environ, juju model-config output, " +
		"an OpenShift Proxy or install-config.yaml, a pod manifest, " +
		"a ConfigMap or Secret, or Docker's config.json or daemon.json"
)
