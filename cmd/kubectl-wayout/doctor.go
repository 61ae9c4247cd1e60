package main

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/doctorkubeconfig"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/doctorpod"
	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/doctorpod/launcher"
)

func doctorCommand(k kubeconfig) *cobra.Command {
	options := doctorpod.Options{Stdout: os.Stdout, Stderr: os.Stderr}
	cmd := &cobra.Command{
		Use:   "doctor [POD [-c CONTAINER] --image IMAGE] [-- ARGUMENTS OF wayout doctor]",
		Short: "Find why a pod, or kubectl on this machine, does not get through",
		Long: `Find why a pod, or kubectl on this machine, does not get through.

With a POD:
  It runs "wayout doctor" in an ephemeral container that has the user, variables
  and files of one of the pod's containers, and passes on its output and exit code.
  The pod is not restarted, and needs no shell and no root. Notes on what could not
  be copied go to standard error. In a pod with the relay, doctor goes through it.

  Kubernetes cannot remove an ephemeral container, so the ended one stays in the
  pod's spec, with its arguments and its log. It gets the container's secrets, so
  name an image that you trust. You need "get" on pods and pods/log, and "patch"
  on pods/ephemeralcontainers, which lets anyone who has it read a pod's secrets.

  A running container is read through /proc, so doctor sees the variables that its
  first process started with, its roots and its image's files. Messages may name a
  file under /proc/PID/root, or under /.wayout-mounts for a subPath. In a crash
  loop it has only the spec's variables and mounts, and the public roots, and says
  so. It never sees roots compiled into a program, or settings in its own files.
  Static, Windows, finished and unscheduled pods are refused.

With no POD, it makes these checks:
  kubeconfig      it loads as kubectl would load it
  route           the API server answers, by the proxy-url or wayout's route
  trust           the kubeconfig's CA verifies the server
  identity        the server accepts the login; this runs any exec plugin
  plain kubectl   the last three again, by kubectl's own reading of the settings

  Credentials go only to a verified server, so identity is skipped with http:// or
  insecure-skip-tls-verify, and before Kubernetes 1.28. No token or password is
  printed, but an exec plugin's standard error is shown as it is. After "--" it
  takes --json, --timeout (15s for each request) and --other-route=false.`,
		Example: `  kubectl wayout doctor
  kubectl wayout doctor --context prod -- --json
  kubectl wayout doctor web-0 -c app --image registry.example/wayout:v1 -- https://example.com`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     k.completePods,
	}
	flags := cmd.Flags()
	flags.StringVarP(&options.Container, "container", "c", "",
		"the container to check (default: the annotated one, the init container that holds the pod up, or the first)")
	flags.StringVar(&options.Image, "image", "", "wayout's image, which the pod's node must be able to pull")
	flags.DurationVar(&options.Timeout, "pod-running-timeout", 2*time.Minute, "how long to wait for the ephemeral container to start")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("container", k.completeContainers))

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, options.Args = args[:dash], args[dash:]
		}
		if len(args) == 0 {
			if slices.ContainsFunc([]string{"container", "image", "pod-running-timeout"}, flags.Changed) {
				return cli.Usagef("--container, --image and --pod-running-timeout need a POD")
			}
			return doctorKubeconfig(cmd.Context(), k, options.Args)
		}
		options.Pod = podName(args[0])
		switch {
		case len(args) > 1:
			return cli.Usagef(`give one POD, and put the arguments of "wayout doctor" after "--"`)
		case options.Pod == "" || strings.Contains(options.Pod, "/"):
			return cli.Usagef(`POD must be a pod's name, which "kubectl wayout audit -o wide" gives for a workload; a URL goes after "--"`)
		case options.Image == "":
			return cli.Usagef("a POD needs --image, the name of wayout's image")
		case options.Timeout <= 0:
			return cli.Usagef("--pod-running-timeout must be positive")
		}
		config, err := k.restConfig()
		if err != nil {
			return err
		}
		options.Namespace, err = k.namespace()
		if err != nil {
			return err
		}
		return doctorpod.Run(cmd.Context(), config, options)
	}
	return cmd
}

// podName accepts a name as "kubectl get -o name" prints it, too.
func podName(arg string) string {
	if kind, name, ok := strings.Cut(arg, "/"); ok && slices.Contains([]string{"pod", "pods", "po"}, kind) {
		return name
	}
	return arg
}

// doctorKubeconfig checks the kubeconfig. args are those after "--".
func doctorKubeconfig(ctx context.Context, k kubeconfig, args []string) error {
	options := doctorkubeconfig.Options{Load: k.plainConfig, Login: k.login}
	flags := pflag.NewFlagSet("doctor", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var out diagnosis.Printer
	flags.BoolVar(&out.JSON, "json", false, "")
	flags.DurationVar(&options.Timeout, "timeout", 15*time.Second, "")
	flags.BoolVar(&options.OtherRoute, "other-route", true, "")
	if flags.Parse(args) != nil || flags.NArg() > 0 || options.Timeout <= 0 {
		return cli.Usagef(`with no POD, only --json, --other-route and a positive --timeout may follow "--"; ` +
			`for anything else, run "wayout doctor"`)
	}

	report := doctorkubeconfig.Run(ctx, options, out.Result)
	if !doctorkubeconfig.LoginTried(report) {
		return out.Finish(report, "No check failed, but the login was not tried.")
	}
	return out.Finish(report, diagnosis.NoFault)
}

// launcherCommand is what the ephemeral container runs.
func launcherCommand() *cobra.Command {
	var (
		options launcher.Options
		moved   []string
	)
	cmd := &cobra.Command{Use: doctorpod.Launcher, Hidden: true}
	flags := cmd.Flags()
	flags.StringVar(&options.PodUID, "pod-uid", "", "the pod's UID")
	flags.StringVar(&options.Container, "target", "", "the container to stand in for")
	flags.StringArrayVar(&moved, "moved", nil, "a mount's path in the target and its path here, as `THERE:HERE`")
	flags.BoolVar(&options.CheckUser, "check-user", false, "only name the target's user, if it is not ours")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Moved = make(map[string]string)
		for _, pair := range moved {
			there, here, _ := strings.Cut(pair, ":")
			options.Moved[there] = here
		}
		messages := os.Stderr
		if file, err := os.OpenFile(doctorpod.MessagePath, os.O_WRONLY, 0); err == nil {
			defer file.Close()
			messages = file
		}
		return launcher.Run(cmd.Context(), options, args, messages)
	}
	return cmd
}

// pods returns a client for the pods of the chosen namespace.
func (k kubeconfig) pods() (corev1client.PodInterface, error) {
	core, err := k.core()
	if err != nil {
		return nil, err
	}
	namespace, err := k.namespace()
	return core.Pods(namespace), err
}

func (k kubeconfig) completePods(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	pods, err := k.pods()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	list, err := pods.List(cmd.Context(), metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []string
	for _, pod := range list.Items {
		names = append(names, pod.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (k kubeconfig) completeContainers(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	pods, err := k.pods()
	if err != nil || len(args) == 0 {
		return nil, cobra.ShellCompDirectiveError
	}
	pod, err := pods.Get(cmd.Context(), podName(args[0]), metav1.GetOptions{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	var names []string
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		names = append(names, container.Name)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
