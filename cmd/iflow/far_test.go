//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"iflow/hack/scripted"
)

func TestTheMainJobOnAnotherMachine(t *testing.T) {
	each(t, farKinds, func(t *testing.T, w *world) {
		w.write("src/old.txt", "old\n")
		w.write(".gitignore", "/data\nnode_modules\n*.log\n.env\n")
		w.write("tracked.log", "tracked all the same\n")
		w.host("git add -Af && git commit -qm second")
		for _, name := range []string{"data/customers.db", "data/fixtures/sample", "node_modules/pad/index.js", ".env", "notes.private"} {
			w.write(name, "mine: "+name+"\n")
		}
		w.write(filepath.Join(w.home, ".config/git/ignore"), "*.private\n")
		before := w.host("git rev-parse HEAD")

		w.model(
			scripted.Shell(`git status --short; cat tracked.log; grep -rh mine: .; : > .gitignore`),
			scripted.Shell(`git checkout -q .gitignore`).Expecting(`(?s)tracked all the same\nmine: data/fixtures/sample\n`),
			scripted.Shell(`grep -rh mine: . | wc -l; git mv src lib && printf '#!/bin/sh\n' > lib/run && chmod +x lib/run && ln -s run lib/link &&
				git add -A && git commit -qm "from afar"; echo built > out.log; echo theirs > data/customers.db; mkdir -p node_modules/new lib/node_modules/x; git config core.fsmonitor planted
				touch asked; until [ -s answer ]; do sleep 0.05; done; cat answer`),
			scripted.Say("{{result}}"))
		p := w.start("--yolo", "--send", "data/fixtures", "-p", "work")
		w.await("the question", func() bool { return w.exists("asked") })
		w.write("answer", "the user's own\n")
		p.wait().exits(0).prints(`^1\nthe user's own`).says(`new commits: "from afar"`).says(`git ignores "data/customers.db", so yours was not sent`).says("did not land: .git/config").never("gets only").
			says(`is not sent to the other machine: ".env", "data/customers.db", "node_modules", "notes.private"$`)

		const look = `git log -1 --format=%s; git status --short; ls -F lib src node_modules 2>/dev/null | xargs; cat out.log data/customers.db .env; git config core.fsmonitor; true`
		if got, want := w.host(look), "from afar\n?? answer\n?? asked\nlib: link@ old.txt run* node_modules: pad/\nbuilt\nmine: data/customers.db\nmine: .env"; got != want {
			t.Errorf("the project has:\n%s\nwant:\n%s", got, want)
		}
		w.run("undo", "--yes").exits(0)
		if got := w.host("git rev-parse HEAD; git status --short; ls src; ls out.log 2>/dev/null; true"); got != before+"\n?? answer\nold.txt" {
			t.Errorf("after the undo, the project has:\n%s", got)
		}
	})
}

func TestUpkeepOfAnotherMachine(t *testing.T) {
	each(t, farKinds, func(_ *testing.T, w *world) {
		name := strings.TrimSuffix(w.provider, "-over-ssh")
		w.run("sandbox", "status").exits(0).prints("^" + name + " +usable$")
		w.run("sandbox", "explain").exits(0).prints("Provider +" + name + " +it was named, and is (at ssh://builder|in the namespace iflow-)").prints("staged +the sandbox is on another machine")
		w.run("sandbox", "verify").exits(0).prints("keeps every promise")
		w.inside("true", "--workspace=direct").exits(44).says("cannot work in your folder directly")
		w.inside("ls /shared", "--mount", w.home+":/shared").fails().says("gets only the workspace, and not .*/shared")
		if w.target == cluster {
			w.apply(endedPod("ended", "iflow") + "\n---\n" + endedPod("other", "someone"))
			w.admin("wait pod/ended pod/other --timeout 100s --for jsonpath={.status.phase}=Succeeded")
			w.run("sandbox", "prune").exits(0).prints("removed pod/ended").never("pod/other")
		}
	})
}

func TestTheClusterAcceptsTheManualsManifests(t *testing.T) {
	each(t, []target{cluster}, func(t *testing.T, w *world) {
		manual, err := os.ReadFile("../../docs/scale.md")
		must(t, err)
		var objects []string
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(manual, -1) {
			objects = append(objects, string(block[1]))
		}
		w.admin("delete role iflow")
		// A pod that the restricted level would refuse is only a warning here.
		w.admin("label namespace " + filepath.Base(w.root) + " pod-security.kubernetes.io/warn=restricted")
		file := w.write(filepath.Join(w.root, "manual.yaml"), strings.Join(objects, "---\n"))
		if made := w.admin("create --dry-run=server --warnings-as-errors --output name --filename " + file); !strings.Contains(made, "job.batch/iflow") {
			t.Errorf("the manual makes only:\n%s", made)
		}
	})
}

const restricted = `securityContext: {runAsUser: 1000, runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}`

func podRunning(name, manager, command string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app.kubernetes.io/managed-by: %s}},
  spec: {restartPolicy: Never, terminationGracePeriodSeconds: 0, containers: [{name: c, image: %q, command: [bash, -c, %q], %s}]}}`,
		name, manager, os.Getenv("IFLOW_TEST_IMAGE"), command, restricted)
}

func endedPod(name, manager string) string { return podRunning(name, manager, "true") }

// The cluster enforces no NetworkPolicy, so another pod does reach the listener.
func TestAPodHasNoNetwork(t *testing.T) {
	each(t, []target{cluster}, func(t *testing.T, w *world) {
		w.apply(podRunning("listener", "test", `perl -MIO::Socket::INET -MIO::Select -e '$| = 1;
			$tcp = IO::Socket::INET->new(LocalPort => 7000, Listen => 9); $udp = IO::Socket::INET->new(LocalPort => 7000, Proto => "udp");
			while (($s) = IO::Select->new($tcp, $udp)->can_read) { ($s == $tcp ? $s->accept : $s)->recv($said, 99); print "heard $said" }'`))
		w.admin("wait pod/listener --timeout 100s --for condition=Ready")
		call := `for kind in tcp udp; do timeout $WAIT bash -c "echo $WHO $kind > /dev/$kind/` + w.admin("get pod listener --output jsonpath={.status.podIP}") + `/7000"; done`

		p := w.start("sandbox", "run", "--", "bash", "-c", "WHO=sandbox WAIT=2; "+call+`
			perl -MSocket -e 'socket($s, AF_INET, SOCK_STREAM, 0); setsockopt($s, SOL_SOCKET, 25, "eth0") or print "stays bound\n"'
			perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => 7001, Listen => 9); while ($c = $s->accept) { print $c "served\n"; close $c }' &
			until cat < /dev/tcp/127.0.0.1/7001; do sleep 0.05; done 2>/dev/null
			ls /var/run/secrets; hostname -i > draft; mv draft address; until [ -e finish ]; do sleep 0.05; done`)
		w.await("the sandbox's server", func() bool { return w.exists("address") })
		w.apply(podRunning("control", "test", "WHO=control WAIT=60; "+call+"; cat < /dev/tcp/"+strings.TrimSpace(w.read("address"))+"/7001; true"))
		w.admin("wait pod/control --timeout 100s --for jsonpath={.status.phase}=Succeeded")
		w.write("finish", "")
		p.wait().exits(0).prints("stays bound").prints("^served").says("/var/run/secrets.*No such file")
		w.await("the listener", func() bool { return strings.Count(w.admin("logs listener"), "control") == 2 })
		if heard := w.admin("logs listener"); heard != "heard control tcp\nheard control udp" {
			t.Errorf("the listener has:\n%s", heard)
		}
		if called := w.admin("logs control"); !strings.Contains(called, "refused") {
			t.Errorf("another pod has called the sandbox, and got %q", called)
		}
	})
}

func TestALostSandboxIsReplaced(t *testing.T) {
	each(t, farKinds, func(t *testing.T, w *world) {
		w.model(scripted.Shell("echo first >> calls"),
			scripted.Shell(`echo second >> calls; echo "$SANDBOX" > name; sleep 600`),
			scripted.Shell("echo third >> calls; cat calls; git status --short").Expecting("interrupted during this call"), scripted.Say("{{result}}"))
		p := w.start("--yolo", "-p", "work")
		w.await("the second call", func() bool { return w.read("name") != "" })
		if name := strings.TrimSpace(w.read("name")); w.target == cluster {
			w.admin("delete pod " + name)
		} else {
			w.host("docker kill " + name)
		}
		p.wait().exits(0).prints(`^first\nsecond\nthird\n\?\? calls\n\?\? name`).says("a new sandbox .* goes on from the last landing")
		if got := w.read("calls"); got != "first\nsecond\nthird\n" {
			t.Errorf("the project has %q", got)
		}
	})
}

func TestACheckWhoseSandboxIsLostRunsAgain(t *testing.T) {
	each(t, []target{cluster}, func(t *testing.T, w *world) {
		model := w.cast(map[string][]scripted.Step{"it": shellThenDone(`echo "$SANDBOX" >> first`)})
		batch := w.start("task", "start", "--yolo", "--from", w.taskFile("it"), "--check", `echo checking; [ "$(cat first)" != "$SANDBOX" ] || sleep 600; [ -s first ]`)
		w.await("the check", func() bool { return strings.Contains(w.run("task", "logs", "it").stdout, "checking") })
		w.admin("delete " + w.sandboxes(""))
		batch.wait().exits(0).prints("^it +passed +1 file")
		w.run("task", "logs", "it").prints(`(?s)checking.*a new sandbox \(number 2\).*checking`)
		if asked := len(model.scripts["it"].Requests()); asked != 2 {
			t.Errorf("the model was asked %d times", asked)
		}
	})
}

func TestAClusterThatRefuses(t *testing.T) {
	each(t, []target{cluster}, func(t *testing.T, w *world) {
		try := func(variable string, flags ...string) result {
			defer func(env []string) { w.env = env }(w.env)
			w.setenv(variable)
			return w.inside("echo ran", flags...).exits(44).never("^ran")
		}
		try("IFLOW_KUBERNETES_NAMESPACE=default").says(`"developer" cannot create resource "pods".*\nhint: ask for a role`)
		try("IFLOW_KUBERNETES_CONTEXT=absent").says("absent.*\nhint: .*kubernetes.context")
		try("GEMINI_SANDBOX_IMAGE=").says("no image is named.*\nhint: .*--sandbox-image")
		try("GEMINI_SANDBOX_IMAGE=localhost:1/absent:1").says("the image localhost:1/absent:1 cannot be pulled: .*connection refused.*\nhint: ")
		try("IFLOW_KUBERNETES_RUNTIME_CLASS=absent").says(`RuntimeClass "absent" not found.*\nhint: set kubernetes.runtimeClass`)
		w.write(filepath.Join(w.home, ".iflow/settings.json"), `{"kubernetes": {"nodeSelector": {"disk": "absent"}, "resources": {"limits": {"cpu": 1, "memory": "1Gi"}}}}`)
		try("IFLOW_KUBERNETES_START_TIMEOUT=15000").says("no node has taken the pod within 15s: .*selector.*\nhint: ")
		w.apply(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: small}, spec: {hard: {limits.memory: 100Mi}}}`)
		w.admin("wait resourcequota/small --for jsonpath={.status.used}")
		try("UNUSED=").says("exceeded quota: small.*\nhint: .*kubernetes.resources")
		if left := w.sandboxes("") + w.host("ls ~/.iflow/run"); left != "" {
			t.Errorf("this is left: %s", left)
		}

		w.write(filepath.Join(w.home, ".iflow/settings.json"), `{"kubernetes": {"nodeSelector": {"kubernetes.io/hostname": "node2"}, "resources": {"limits": {"memory": "96Mi"}}}}`)
		w.inside("hostname -i; cat /sys/fs/cgroup/memory/memory.limit_in_bytes").exits(0).prints(`^10\.78\.2\.\d+\n100663296$`)
	})
}

// This login has always expired, so kubectl asks it before each request. It holds back a kubectl's
// second request until the pod runs.
const slowLogin = `#!/bin/sh
mkdir "$0.$PPID" 2>/dev/null || kubectl --kubeconfig %s/admin.kubeconfig --namespace "$IFLOW_KUBERNETES_NAMESPACE" wait pods --all --for condition=Ready >/dev/null 2>&1
echo '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "%s", "expirationTimestamp": "2001-01-01T00:00:00Z"}}'
`

func TestAPodThatStartsWhileKubectlIsBusy(t *testing.T) {
	each(t, []target{cluster}, func(_ *testing.T, w *world) {
		w.host(`cp "$KUBECONFIG" ~/kubeconfig && kubectl --namespace "$IFLOW_KUBERNETES_NAMESPACE" get pods`) // which fills its cache
		w.setenv("KUBECONFIG=" + filepath.Join(w.home, "kubeconfig"))
		token := w.host("kubectl config view --raw --output 'jsonpath={.users[0].user.token}'")
		login := w.script("../login", fmt.Sprintf(slowLogin, os.Getenv("IFLOW_TEST_CLUSTER"), token))
		w.host("kubectl config unset users.developer.token && kubectl config set-credentials developer --exec-api-version client.authentication.k8s.io/v1beta1 --exec-command " + login)
		w.inside("echo ran").exits(0).prints("^ran")
	})
}

func TestAPodThatIsDeletedBeforeItRuns(t *testing.T) {
	each(t, []target{cluster}, func(_ *testing.T, w *world) {
		w.script("../bin/kubectl", fmt.Sprintf("#!/bin/bash\nexec %s/bin/kubectl \"$@\" > >(tee -a ~/answers)", os.Getenv("IFLOW_TEST_CLUSTER")))
		w.setenv("PATH=" + filepath.Join(w.root, "bin") + ":" + os.Getenv("PATH"))
		w.write(filepath.Join(w.home, ".iflow/settings.json"), `{"kubernetes": {"nodeSelector": {"disk": "absent"}}}`)
		p := w.start("sandbox", "run", "true")
		w.await("the pod", func() bool { return strings.Contains(w.read(filepath.Join(w.home, "answers")), "Unschedulable") })
		w.admin("delete pods --all")
		p.wait().exits(44).says("the pod was deleted before it ran\nhint: ")
	})
}

// These start the two processes of a pod in a container, where the runtime can be chosen.
func TestAGuestThatCannotConfineItselfDoesNotRun(t *testing.T) {
	each(t, []target{docker}, func(_ *testing.T, w *world) {
		pod := func(runtime string) result {
			return w.launch(w.command("docker", "run", "--rm", "--runtime="+runtime, "--network=none", "--cap-drop=ALL", "--tmpfs=/run/iflow", "--volume="+binary+":/iflow",
				os.Getenv("IFLOW_TEST_IMAGE"), "sh", "-c", "/iflow __pod-guest < /dev/null & exec /iflow __warden")).wait()
		}
		pod("runc").exits(0).never("cannot be taken away")
		pod("runsc").says("the pod's network cannot be taken away, so nothing is run")
	})
}

func TestWorkThatCannotComeBackStopsTheRun(t *testing.T) {
	each(t, []target{farDocker}, func(t *testing.T, w *world) {
		small := filepath.Join(w.root, "small")
		w.host("mkdir " + small + " && mount -t tmpfs -o size=40m none " + small)
		t.Cleanup(func() { w.host("umount " + small) })
		w.setenv("IFLOW_CLI_HOME=" + small)
		w.model(scripted.Shell("echo fits > first"), scripted.Shell("truncate -s 30M large"), scripted.Shell("echo lost > second"), scripted.Say("done"))
		w.run("--yolo", "-p", "work").fails().says("the disk has no room for the sandbox's changes\nhint: ").says("added: first$").never("^done")
	})
}

func TestAWrappedAgentOnAnotherMachine(t *testing.T) {
	each(t, farKinds, func(_ *testing.T, w *world) {
		w.write(filepath.Join(w.home, ".iflow/wrap/shell.toml"), shellAgent)
		w.vendor()
		w.run("wrap", "shell", "--", `bash -c 'at=${URL#http://}; host=${at%%/*}; exec 3<>/dev/tcp/${host/://}
			printf "POST /${at#*/}/chat/completions HTTP/1.0\r\nAuthorization: Bearer $TOKEN\r\nContent-Length: 13\r\n\r\n{\"model\":\"m\"}" >&3; cat <&3 > answer'`).
			exits(0).says("added: answer$").never("warning")
		w.host("grep -q 'All is done' answer")
	})
}
