import { defineConfig, definePlugin } from "kubehook";

const config = defineConfig({ label: "owner" });

export default definePlugin({
  name: "plugin-name",
  policy: true,
  subscriptions: [{ apiVersion: "apps/v1", kind: "Deployment" }],

  onChange(event, deployment) {
    if (deployment.label(config.label) === undefined) {
      event.report({ rule: "owner-label", result: "fail", message: `no \`${config.label}\` label` });
    }
  },
});
