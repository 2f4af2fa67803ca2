//go:build unix

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v4"

	"github.com/backstop/backstop/examples/internal/stage"
	"github.com/backstop/backstop/sandbox"
)

func TestEachFilesCommandLineRecoversTheEventsOnce(t *testing.T) {
	bin := t.TempDir()
	stage.Check(t, build(t.Context(), bin))

	for name, job := range map[string]scheduler{
		"crontab":    fromCrontab,
		"systemd":    expanding(execStart(t), "${", "}"),
		"Kubernetes": expanding(containerCommand(t), "$(", ")"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			stage.Check(t, play(t.Context(), stage.Test(t, sandbox.Config{RealTime: true}), bin, job, &out))

			const want = `The receiver gets:
  acrelens:report.completed:rpt_1
  rapideye:inspection.recording_completed:insp_1
  rapideye:inspection.completed:insp_1
The job runs again. The receiver gets:
  nothing
`
			_, got, _ := strings.Cut(out.String(), "The job runs. ")
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

// expanding fills in variables with no shell, as systemd and Kubernetes do.
func expanding(words []string, before, after string) scheduler {
	return func(settings []string) (args, env []string) {
		var pairs []string
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			pairs = append(pairs, before+name+after, value)
		}
		for _, word := range words {
			args = append(args, strings.NewReplacer(pairs...).Replace(word))
		}
		return args, settings
	}
}

func execStart(t *testing.T) []string {
	unit, err := os.ReadFile("backstop-reconcile.service")
	stage.Check(t, err)
	_, line, _ := strings.Cut(regexp.MustCompile(`(?m)^ExecStart=.*`).FindString(string(unit)), "=")
	return strings.Fields(line)
}

func containerCommand(t *testing.T) []string {
	manifest, err := os.ReadFile("cronjob.yaml")
	stage.Check(t, err)
	var cronJob struct {
		Spec struct {
			JobTemplate struct {
				Spec struct {
					Template struct {
						Spec struct{ Containers [1]struct{ Command []string } }
					}
				}
			} `yaml:"jobTemplate"`
		}
	}
	stage.Check(t, yaml.Unmarshal(manifest, &cronJob))
	return cronJob.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Command
}
