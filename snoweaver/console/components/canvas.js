import { HEIGHT, curveThrough, layOut } from "../../../../static/layout.js";

const MARGIN = 28;
const ZOOM = { least: 0.04, legible: 0.72, most: 1.8 };
// A press that moves fewer pixels than this is a click.
const CLICK_DISTANCE = 4;

const WIDTH = { least: 164, besideName: 44 };
const LONGEST_NAME = 44;

const clipped = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);
// Long names mostly differ at one end or the other.
const shortened = (name, half = LONGEST_NAME / 2) =>
  name.length > LONGEST_NAME ? `${name.slice(0, half - 1)}…${name.slice(-half)}` : name;

const measurer = document.createElement("canvas").getContext("2d");
measurer.font = "500 13.5px Roboto, system-ui, sans-serif";

export default {
  template: `
    <div class="canvas" :class="{ linking: link }">
      <svg ref="svg" aria-label="Task graph" @pointerdown="press($event, null)" @pointermove="move"
           @pointerup="release" @pointercancel="drag = link = null" @wheel.prevent="zoomByWheel">
        <defs>
          <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="8" markerHeight="8"
                  markerUnits="userSpaceOnUse" orient="auto"><path d="M0,0.5 L8,4 L0,7.5 z" /></marker>
        </defs>
        <g :transform="'translate(' + view.x + ',' + view.y + ') scale(' + view.scale + ')'">
          <g v-for="edge in drawnEdges" :key="edge.key" class="edge"
             :class="{ implied: edge.implied, near: edge.from === selected || edge.to === selected }">
            <path class="line" :d="edge.path" marker-end="url(#arrow)" />
            <template v-if="!edge.implied">
              <path class="reach" :d="edge.path" />
              <g class="cut" role="button" tabindex="0" :transform="'translate(' + edge.middle + ')'"
                 :aria-label="'Remove the link from ' + edge.from + ' to ' + edge.to"
                 @pointerdown.stop @click="cut(edge)" @keydown.enter="cut(edge)">
                <title>Remove this link</title>
                <circle r="9" /><path d="M-3,-3 L3,3 M3,-3 L-3,3" />
              </g>
            </template>
          </g>
          <g v-for="node in drawnNodes" :key="node.id" class="node" role="button" tabindex="0"
             :class="[node.role, node.look, dropState(node), { selected: node.id === selected, broken: node.broken }]"
             :transform="node.transform" :aria-label="node.role + ' ' + node.name"
             :data-state="node.state" @pointerdown.stop="press($event, node)"
             @keydown.enter="$emit('pick', node.id)">
            <title>{{ node.name }}: {{ node.subject }} {{ node.rule }}</title>
            <rect :width="size[0]" :height="size[1]" rx="9" />
            <text class="icon" x="10" y="26" aria-hidden="true">{{ node.icon }}</text>
            <text class="name" x="32" y="23">{{ node.shortName }}</text>
            <text class="subject" x="12" y="44">{{ node.shortSubject }}</text>
            <text v-if="node.flag" class="flag" :x="size[0] - 2" y="-5">{{ node.flag }}</text>
            <text v-if="node.rule" class="rule" x="2" :y="size[1] + 13">{{ node.shortRule }}</text>
            <circle v-if="node.role === 'task'" class="port" :cx="size[0]" :cy="size[1] / 2" r="5" />
          </g>
          <path v-if="link" class="drawing" :class="{ refused: isRefused }" :d="drawnLink" />
        </g>
      </svg>
      <div class="canvas-hint" :class="{ refused: isRefused }">{{ hint }}</div>
      <div class="canvas-zoom">
        <button class="material-icons" aria-label="Zoom out" title="Zoom out" @click="step(0.7)">remove</button>
        <button class="material-icons" aria-label="Zoom in" title="Zoom in" @click="step(1 / 0.7)">add</button>
        <button class="material-icons" aria-label="Fit" title="Show all" @click="fit(true)">fit_screen</button>
      </div>
    </div>`,
  props: { nodes: Array, edges: Array, states: Object, selected: String },
  emits: ["pick", "link", "unlink"],
  data: () => ({
    view: { x: 0, y: 0, scale: 1 },
    isMoved: false,
    drag: null,
    link: null,
  }),
  computed: {
    // Every task is as wide as the longest name needs.
    size() {
      const widths = this.nodes.map(({ name }) => measurer.measureText(shortened(name)).width * 1.04);
      return [Math.ceil(Math.max(WIDTH.least, Math.max(...widths) + WIDTH.besideName)), HEIGHT];
    },
    // As text, so that the layout is made again only when the graph itself changes.
    shape() {
      const nodes = this.nodes.map(({ id, role }) => ({ id, role }));
      return JSON.stringify([nodes, this.edges, this.size[0]]);
    },
    layout() {
      return Vue.markRaw(layOut(...JSON.parse(this.shape)));
    },
    drawnNodes() {
      return this.nodes.map((node) => {
        const state = this.states?.[node.id];
        return {
          ...node,
          state,
          look: state && "has-state is-" + state.replace(" ", "-"),
          flag: node.broken ? "has a problem" : state,
          transform: `translate(${this.layout.places.get(node.id)})`,
          shortName: shortened(node.name),
          shortRule: clipped(node.rule ?? "", Math.floor(this.size[0] / 4.8)),
          shortSubject: clipped(node.subject, Math.floor(this.size[0] / 6.8)),
        };
      });
    },
    drawnEdges() {
      return this.edges.map((edge, index) => {
        const points = this.layout.routes[index];
        const [a, b] = points.slice(points.length / 2 - 1);
        const middle = [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
        return { ...edge, key: `${edge.from}>${edge.to}`, path: curveThrough(points), middle };
      });
    },
    drawnLink() {
      const [x, y] = this.layout.places.get(this.link.from);
      const [start, end] = [[x + this.size[0], y + HEIGHT / 2], this.link.point];
      if (end[0] >= start[0]) return curveThrough([start, end]);
      // Going back, it swings below the tasks rather than through them.
      const sag = Math.min(start[0] - end[0], 2 * HEIGHT);
      return `M${start} C${start[0] + sag},${start[1] + sag} ${end[0]},${end[1] + sag} ${end}`;
    },
    isRefused() {
      return Boolean(this.link?.earlier.has(this.link.over));
    },
    hint() {
      if (this.isRefused) return `${this.link.over} already runs first, so this would be a cycle.`;
      if (this.link) return `Drop on the task that should run after ${this.link.from}.`;
      const tasks = this.nodes.filter(({ role }) => role === "task").length;
      if (!tasks) return "This pipeline is empty. Start with Add task.";
      return "Drag from one task to another to link them. Point at a link to remove it. Scroll to zoom.";
    },
  },
  watch: {
    shape() {
      if (!this.isMoved) this.fit();
    },
    selected() {
      this.reveal();
    },
  },
  mounted() {
    this.resizing = new ResizeObserver(() => this.isMoved || this.fit());
    this.resizing.observe(this.$el);
  },
  unmounted() {
    this.resizing.disconnect();
  },
  methods: {
    /** Unless `whole`, a large graph is shown from its start, at a size that can be read. */
    fit(whole = false) {
      const { width, height } = this.$el.getBoundingClientRect();
      const graph = this.layout;
      const room = [width - 2 * MARGIN, height - 4 * MARGIN];
      const fitting = Math.min(room[0] / graph.width, room[1] / graph.height, 1);
      const scale = Math.max(fitting, whole ? ZOOM.least : ZOOM.legible);
      const x = Math.max((width - graph.width * scale) / 2, MARGIN);
      const start = this.layout.places.values().next().value[1] + HEIGHT / 2;
      const middle = graph.height * scale > height ? start : graph.height / 2;
      this.view = { x, y: height / 2 - middle * scale, scale };
      this.isMoved = whole;
    },
    reveal() {
      const place = this.layout.places.get(this.selected);
      if (!place) return;
      const { width, height } = this.$el.getBoundingClientRect();
      const { scale } = this.view;
      const [x, y] = [(place[0] + this.size[0] / 2) * scale, (place[1] + HEIGHT / 2) * scale];
      const isWithin = (value, limit) => value > 0 && value < limit;
      if (isWithin(x + this.view.x, width) && isWithin(y + this.view.y, height)) return;
      this.view = { x: width / 2 - x, y: height / 2 - y, scale };
      this.isMoved = true;
    },
    zoom(factor, [x, y]) {
      const scale = Math.min(Math.max(this.view.scale * factor, ZOOM.least), ZOOM.most);
      const ratio = scale / this.view.scale;
      this.view = { x: x - (x - this.view.x) * ratio, y: y - (y - this.view.y) * ratio, scale };
      this.isMoved = true;
    },
    step(factor) {
      this.zoom(factor, [this.$el.clientWidth / 2, this.$el.clientHeight / 2]);
    },
    zoomByWheel(event) {
      this.zoom(Math.exp(-event.deltaY / (event.ctrlKey ? 100 : 500)), this.pointOf(event));
    },
    pointOf(event) {
      const { left, top } = this.$el.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    },
    press(event, node) {
      if (event.button) return;
      this.$refs.svg.setPointerCapture(event.pointerId);
      this.drag = { node, start: this.pointOf(event), view: { ...this.view }, isClick: true };
    },
    move(event) {
      const { drag, view } = this;
      if (!drag) return;
      const [x, y] = this.pointOf(event);
      const [dx, dy] = [x - drag.start[0], y - drag.start[1]];
      if (drag.isClick && Math.hypot(dx, dy) < CLICK_DISTANCE) return;
      drag.isClick = false;
      if (drag.node?.role !== "task") {
        this.view = { ...view, x: drag.view.x + dx, y: drag.view.y + dy };
        this.isMoved = true;
        return;
      }
      const from = drag.node.id;
      const point = [(x - view.x) / view.scale, (y - view.y) / view.scale];
      const earlier = this.link?.earlier ?? Vue.markRaw(this.ancestorsOf(from));
      const over = this.taskAt(point);
      this.link = { from, point, earlier, over: over === from ? undefined : over };
    },
    release() {
      const { drag, link } = this;
      this.drag = this.link = null;
      if (link?.over) this.$emit("link", { from: link.from, to: link.over });
      else if (drag?.isClick) this.$emit("pick", drag.node?.id ?? "");
    },
    cut({ from, to }) {
      this.$emit("unlink", { from, to });
    },
    taskAt([x, y]) {
      const [width] = this.size;
      return this.nodes.find(({ id, role }) => {
        const [left, top] = this.layout.places.get(id);
        return role === "task" && x >= left && x <= left + width && y >= top && y <= top + HEIGHT;
      })?.id;
    },
    ancestorsOf(id) {
      const found = new Set([id]);
      // A set's loop also visits what is added to it meanwhile.
      for (const child of found) {
        this.edges.forEach(({ from, to }) => to === child && found.add(from));
      }
      found.delete(id);
      return found;
    },
    dropState({ id, role }) {
      if (!this.link || id === this.link.from) return "";
      if (id === this.link.over) return this.isRefused ? "refused" : "accepted";
      return role !== "task" || this.link.earlier.has(id) ? "barred" : "";
    },
  },
};
