// Puts a lab's last picture into its notebook, where the kernel could not (see reloading.py).

const WIDGET = "application/vnd.jupyter.widget-view+json";

function keep(model) {
  const png = model.get("png");
  const notebook = model.widget_manager?.context?.model;
  if (!png || !notebook?.cells) return;
  for (const { outputs } of notebook.cells) {
    // The picture comes two outputs after its widget.
    for (let k = 2; k < (outputs?.length ?? 0); k++) {
      const isOurs = outputs.get(k - 2).data[WIDGET]?.model_id === model.get("lab_id");
      const old = outputs.get(k).data["image/png"];
      if (isOurs && old && old !== png) {
        outputs.set(k, { output_type: "display_data", data: { "image/png": png }, metadata: {} });
      }
    }
  }
}

export default {
  initialize({ model }) {
    keep(model); // the page was loaded from a file, which may be older than the widget
    model.on("change:png", () => keep(model));
  },
};
