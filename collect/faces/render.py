"""Grey pictures of a head, ray-cast on the processor: no display and no OpenGL."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.spatial.transform import Rotation

from collect.errors import extra
from collect.faces.heads import Head

SIZE = 150
# Shares of the light: from everywhere, from the camera, and from the lamp that moves. Without the
# first two, a lamp at one side hides the other half of the face.
AMBIENT, FILL, LAMP = 0.15, 0.15, 0.7
# Where one neighbour is this many times as bright as another, a pixel gets four more rays.
EDGE = 1.5
SUBPIXELS = np.array([[-1, -3], [3, -1], [1, 3], [-3, 1]], np.float32) / 8


class Renderer:
    """One head before an orthographic camera, scaled to stay in the frame however it turns."""

    def __init__(self, head: Head) -> None:
        with extra("faces"):
            from embreex.mesh_construction import TriangleMesh
            from embreex.rtcore_scene import EmbreeScene

        vertices = head.vertices - (head.vertices.min(axis=0) + head.vertices.max(axis=0)) / 2
        vertices /= np.linalg.norm(vertices, axis=1).max()
        self.scene = EmbreeScene(robust=True)
        TriangleMesh(self.scene, vertices, head.triangles)
        surface = np.column_stack([smooth_normals(vertices, head.triangles), head.albedo])
        self.corners = surface[head.triangles.T]  # (3 corners, triangles, normal and albedo)

    def picture(self, azimuth: float, elevation: float, light: float) -> UInt8[np.ndarray, "h w"]:
        """In radians: the head turns to the right, and up; the lamp moves to the right."""
        pose = Rotation.from_euler("yx", [azimuth, -elevation]).as_matrix().astype(np.float32)
        lamp = np.array([np.sin(light), 0, np.cos(light)], np.float32)
        pixels = np.dstack(np.meshgrid(*2 * [np.arange(SIZE, dtype=np.float32)]))
        image = self.shade(pixels.reshape(-1, 2), pose, lamp).reshape(SIZE, SIZE)

        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        edges = cv2.dilate(image, cross) > EDGE * cv2.erode(image, cross)
        finer = self.shade((pixels[edges][:, None] + SUBPIXELS).reshape(-1, 2), pose, lamp)
        image[edges] = finer.reshape(-1, len(SUBPIXELS)).mean(axis=1)
        return np.rint(255 * image).astype(np.uint8)

    def shade(
        self, pixels: Float[np.ndarray, "rays 2"], pose: np.ndarray, lamp: np.ndarray
    ) -> Float[np.ndarray, " rays"]:
        """The brightness seen at each (x, y). The head stays put; camera and lamp go round it."""
        right, up, back = pose
        across = (2 * pixels + 1) / SIZE - 1
        origins = across @ np.stack([right, -up]) + 2 * back
        hits = self.scene.run(origins, np.tile(-back, (len(origins), 1)), output=True)
        seen = np.flatnonzero(hits["primID"] >= 0)
        u, v = hits["u"][seen, None], hits["v"][seen, None]
        a, b, c = self.corners.take(hits["primID"][seen], axis=1)
        surface = a + u * (b - a) + v * (c - a)
        normal, albedo = surface[:, :3], surface[:, 3]
        lit = AMBIENT + FILL * (normal @ back).clip(0) + LAMP * (normal @ (lamp @ pose)).clip(0)
        brightness = np.zeros(len(pixels), np.float32)
        brightness[seen] = (albedo * lit).clip(0, 1)
        return brightness


def smooth_normals(vertices: np.ndarray, triangles: np.ndarray) -> Float[np.ndarray, "vertices 3"]:
    """Outward unit normals of a centred mesh, whichever way its triangles wind."""
    a, b, c = vertices[triangles.T]
    areas = np.cross(b - a, c - a)
    normals = np.zeros_like(vertices)
    np.add.at(normals, triangles, areas[:, None] * np.sign((areas * a).sum()))
    return normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-20)
