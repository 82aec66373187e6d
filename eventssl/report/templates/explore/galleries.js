// The sections below the map: probable label errors, and clusters.
const MAX_CLUSTER_TILES = 8;

function renderLabelErrors() {
  const tiles = pageData.labelErrors.map(({ clipIndex, suggested, file, start_s, end_s }) =>
    createTile(clipIndex, `or ${suggested}?`, file, formatTimeRange(start_s, end_s)),
  );
  getElement("suspects").hidden = !tiles.length;
  getElement("suspects").append(createStrip(tiles));
}

function renderCluster(fraction, cluster) {
  const members = clipIndices.filter((clipIndex) => map.clusters[clipIndex] === cluster);
  const stride = Math.ceil(members.length / MAX_CLUSTER_TILES);
  const tiles = members.filter((_, index) => index % stride === 0).map((clipIndex) => createTile(clipIndex));
  const name = `Cluster ${cluster + 1}`;
  const title = `${name}: ${(100 * fraction).toFixed(1)}% of the ${pageData.clipNoun}s `;
  const heading = createElement("h3", {}, createSwatch(getPaletteColour(cluster)), title, createBulkButton(name, members));
  getElement("clusters").append(heading, createStrip(tiles));
}
