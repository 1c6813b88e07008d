// Checks every container's image, and prints its tally after each `every` events.
import { defineConfig, definePlugin } from "kubehook";

const config = defineConfig({ every: Number });
let events = 0;
let denied = 0;

export default definePlugin({
  name: "image-check",
  subscriptions: [{ apiVersion: "v1", kind: "Pod" }],

  onChange(_event, pod) {
    const images = pod.field<string[]>("/spec/containers/*/image") ?? [];
    denied += images.filter((image) => !image.startsWith("registry.example.com/")).length;
    events += 1;
    if (events % config.every === 0) {
      console.log(`${events} ${denied}`);
    }
  },
});
